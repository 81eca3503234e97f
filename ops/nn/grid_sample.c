/* GridSample: warps an image. For each output position, a grid says where to read the input.
 *
 *     y[c, o] = x[c, grid[o]]        interpolated: linear, nearest or cubic
 *
 * A point of the grid lists its coordinates from the last axis to the first, (x, y) for an image,
 * and runs from -1 to 1 across the input. With align_corners those are the centres of the outermost
 * pixels; without, their outer edges. Beyond them the input is zero, repeats its border, or is
 * mirrored.
 *
 * AffineGrid makes the grid of a rotation, scaling or shift:  grid[o] = theta * (x, y, 1). */
#include "ops/nn/grid_sample.h"

#include <math.h>
#include <string.h>

#include "ops/nn/cost.h"
#include "ops/nn/interpolate.h"
#include "ops/nn/window.h"

/* ---- GridSample */

static double clamp(double x, double least, double most)
{
    return x < least ? least : x > most ? most : x;
}

/* Brings a coordinate from beyond the input back inside, except under BEYOND_ZEROS. */
static double fold_inside(const GridSample *sample, double x, double length)
{
    if (sample->beyond == BEYOND_ZEROS)
        return x;
    if (sample->beyond == BEYOND_REFLECTION && length > 1) {
        double first_mirror = sample->align_corners ? 0 : -0.5;
        double span = sample->align_corners ? length - 1 : length;
        double travelled = fmod(fabs(x - first_mirror), 2 * span);
        x = first_mirror + (travelled > span ? 2 * span - travelled : travelled);
    }
    return clamp(x, 0, length - 1);
}

static void add_tap(AxisTaps *taps, double pixel, double length, double weight)
{
    if (pixel >= 0 && pixel < length && weight != 0) {
        taps->pixel[taps->count] = (int64_t)pixel;
        taps->weight[taps->count++] = weight;
    }
}

AxisTaps taps_around(const GridSample *sample, double coordinate, double length, Type grid_type)
{
    if (isnan(coordinate))
        return (AxisTaps){.count = 1, .weight = {NAN}};

    const double far = 0x1p51; /* beyond any input, and neighbouring pixels still differ */
    double x = sample->align_corners ? (coordinate + 1) / 2 * (length - 1)
                                     : ((coordinate + 1) * length - 1) / 2;
    x = isnan(x) ? 0 : clamp(x, -far, far); /* NaN: infinity times a span of zero */

    AxisTaps taps = {.count = 0};
    if (sample->mode == SAMPLE_NEAREST) {
        /* A point that was meant to lie halfway between two pixels does so only in its own type. */
        x = round_to_type(grid_type == TYPE_FLOAT64 ? TYPE_FLOAT64 : TYPE_FLOAT32, x);
        add_tap(&taps, rint(fold_inside(sample, x, length)), length, 1);
        return taps;
    }
    const double cubic_a = -0.75;
    int radius = sample->mode == SAMPLE_CUBIC ? 2 : 1;
    for (int step = 1 - radius; step <= radius; step++) {
        double pixel = floor(x) + step;
        double weight = radius == 2 ? cubic_weight(pixel - x, cubic_a) : linear_weight(pixel - x);
        add_tap(&taps, fold_inside(sample, pixel, length), length, weight);
    }
    return taps;
}

/* Adds up every combination of one tap from each axis, in all channels. */
static void mix_taps(const Call *call, const AxisTaps *axes, const double *x, double *y)
{
    const GridSample *sample = call->state;
    int64_t counts[MAX_SPATIAL_RANK], choice[MAX_SPATIAL_RANK] = {0};
    for (int axis = 0; axis < sample->rank; axis++) {
        counts[axis] = axes[axis].count;
        if (counts[axis] == 0)
            return;
    }
    do {
        int64_t index = 0;
        double weight = 1;
        for (int axis = 0; axis < sample->rank; axis++) {
            index = index * call->in[0]->shape.dims[2 + axis] + axes[axis].pixel[choice[axis]];
            weight *= axes[axis].weight[choice[axis]];
        }
        for (int64_t c = 0; c < sample->channels; c++)
            y[c * sample->output_size] += weight * x[c * sample->input_size + index];
    } while (position_next(choice, counts, sample->rank));
}

/* A task is one point of the grid. */
static void grid_sample_kernel(const Call *call, Tasks tasks)
{
    const GridSample *sample = call->state;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        const double *point = input_reals(call, 1) + task * sample->rank;
        AxisTaps axes[MAX_SPATIAL_RANK];
        for (int axis = 0; axis < sample->rank; axis++)
            axes[axis] = taps_around(sample, point[sample->rank - 1 - axis],
                                     (double)call->in[0]->shape.dims[2 + axis], call->in[1]->type);

        int64_t first_plane = task / sample->output_size * sample->channels;
        double *y =
            output_reals(call, 0) + first_plane * sample->output_size + task % sample->output_size;
        for (int64_t c = 0; c < sample->channels; c++)
            y[c * sample->output_size] = 0;
        mix_taps(call, axes, input_reals(call, 0) + first_plane * sample->input_size, y);
    }
}

static Status read_sampling(Call *call, GridSample *sample)
{
    /* The last two are the names from before opset 20. */
    static const char *const modes[] = {"linear", "nearest", "cubic", "bilinear", "bicubic", NULL};
    static const SampleMode meanings[] = {SAMPLE_LINEAR, SAMPLE_NEAREST, SAMPLE_CUBIC,
                                          SAMPLE_LINEAR, SAMPLE_CUBIC};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    int mode, beyond;
    TRY(attribute_choice(call, "mode", modes, &mode));
    TRY(attribute_choice(call, "padding_mode", paddings, &beyond));
    sample->mode = meanings[mode];
    sample->beyond = (Beyond)beyond;
    sample->align_corners = attribute_int(call, "align_corners", 0);
    return STATUS_OK;
}

static Status prepare_grid_sample(Call *call)
{
    const Tensor *x = call->in[0], *grid = call->in[1];
    int rank = x->shape.rank - 2;
    TRY(expect_rank(x, 3, MAX_RANK, "the input"));
    TRY(expect_type(grid, TYPES_FLOAT, "the grid"));
    REQUIRE(grid->shape.rank == x->shape.rank && grid->shape.dims[0] == x->shape.dims[0] &&
                grid->shape.dims[rank + 1] == rank,
            "the grid has shape %s, and an input of shape %s needs its own batch and rank, and "
            "points of %d coordinates",
            shape_text(&grid->shape).text, shape_text(&x->shape).text, rank);

    GridSample *sample = call->state;
    *sample = (GridSample){.rank = rank,
                           .channels = x->shape.dims[1],
                           .input_size = shape_product(&x->shape, 2, rank + 2),
                           .output_size = shape_product(&grid->shape, 1, rank + 1)};
    REQUIRE(sample->input_size > 0, "the input has no pixels to sample");
    TRY(read_sampling(call, sample));

    Shape shape = x->shape;
    memcpy(shape.dims + 2, grid->shape.dims + 1, (size_t)rank * sizeof *shape.dims);
    set_output(call, 0, x->type, &shape);
    call->task_count = x->shape.dims[0] * sample->output_size;
    call->task_cost = CYCLES_LOCATE + 4 * CYCLES_CHAINED * sample->channels;
    return STATUS_OK;
}

/* ---- AffineGrid */

/* The centre of pixel `i` of `length`, between -1 and 1. */
static double centre_of_pixel(int64_t i, int64_t length, bool align_corners)
{
    if (!align_corners)
        return (double)(2 * i + 1) / (double)length - 1;
    return length > 1 ? (double)(2 * i) / (double)(length - 1) - 1 : -1;
}

/* A task is one point of the grid, whose shape is (batch, sizes..., rank). */
static void affine_grid_kernel(const Call *call, Tasks tasks)
{
    const bool *align_corners = call->state;
    const Shape *shape = &call->out[0].shape;
    int rank = shape->rank - 2;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t position[MAX_RANK];
        position_of(task, shape->dims, rank + 1, position);
        for (int row = 0; row < rank; row++) {
            const double *theta = input_reals(call, 0) + (position[0] * rank + row) * (rank + 1);
            double sum = 0;
            for (int i = 0; i < rank; i++)
                sum += theta[i] *
                       centre_of_pixel(position[rank - i], shape->dims[rank - i], *align_corners);
            output_reals(call, 0)[task * rank + row] = sum + theta[rank];
        }
    }
}

static Status prepare_affine_grid(Call *call)
{
    IntList size; /* (batch, channels, sizes...) */
    TRY(input_ints(call, 1, &size));
    REQUIRE(size.count == 4 || size.count == 5, "the size must be (N, C, H, W) or (N, C, D, H, W)");
    int rank = (int)size.count - 2;
    TRY(expect_shape(call->in[0], &(Shape){3, {size.values[0], rank, rank + 1}}, "theta"));

    Shape shape = {rank + 2, {size.values[0]}};
    memcpy(shape.dims + 1, size.values + 2, (size_t)rank * sizeof *shape.dims);
    shape.dims[rank + 1] = rank;
    TRY(shape_check(&shape));

    *(bool *)call->state = attribute_int(call, "align_corners", 0);
    set_output(call, 0, call->in[0]->type, &shape);
    call->task_count = shape_count(&shape) / rank;
    call->task_cost = CYCLES_LOCATE;
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "GridSample",
     .since = 16,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_NUMBER | TYPES_BOOL,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(GridSample),
     .prepare = prepare_grid_sample,
     .kernel = grid_sample_kernel},
    {.name = "AffineGrid",
     .since = 20,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(bool),
     .prepare = prepare_affine_grid,
     .kernel = affine_grid_kernel},
};
OPERATOR_FILE(grid_sample, operators);
