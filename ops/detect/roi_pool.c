/* Region pooling: cuts each region of interest (x1, y1, x2, y2) out of a feature map, divides it
 * into a fixed grid of bins, and gives one value for each bin and channel.
 *
 *     x (images, channels, height, width)   ->   y (regions, channels, bins down, bins across)
 *
 *     MaxRoiPool   snaps the region and its bins to whole pixels, and takes the largest in each
 *     RoiAlign     snaps nothing: it averages a grid of bilinear samples in each bin
 *
 * `spatial_scale` turns the coordinates of the picture into those of the feature map. */
#include "ops/detect/roi_pool.h"

#include <inttypes.h>
#include <math.h>

#include "ops/nn/cost.h"
#include "ops/shape/indexing.h"

enum { CYCLES_PER_BIN = 50 }; /* of RoiAlign: usually 2 x 2 samples, of four corners each */

/* Far beyond any real use. They bound the work and keep the conversions to integers defined. */
enum { MAX_SAMPLING_RATIO = 256 };
#define MAX_COORDINATE 1e12

/* ---- RoiAlign */

Samples roi_samples(const Call *call, const double *region, int axis, int64_t bin)
{
    const Regions *regions = call->state;
    double shift = regions->half_pixel ? 0.5 : 0, bins = (double)regions->bins[axis];
    double start = region[1 - axis] * regions->scale - shift;
    double length = region[3 - axis] * regions->scale - shift - start;
    if (!regions->half_pixel && length < 1)
        length = 1;

    Samples samples = {.start = start + (double)bin * length / bins,
                       .count = regions->sampling_ratio};
    bool adaptive = samples.count == 0;
    if (adaptive) /* the count is a discrete decision, made in float32 as in other engines */
        samples.count = max_int((int64_t)ceil((float)(length / bins)), 0);
    samples.step = length / bins / (double)max_int(samples.count, 1);
    samples.end = samples.count;
    if (adaptive && samples.count > 1) { /* the step is about 0.5 to 1 */
        double last = (double)regions->size[axis] + 1;
        samples.begin = clamp_int((int64_t)((-2 - samples.start) / samples.step), 0, samples.count);
        samples.end =
            clamp_int((int64_t)((last - samples.start) / samples.step) + 1, 0, samples.count);
    }
    return samples;
}

Neighbours roi_neighbours(const Samples *samples, int64_t i, int64_t size)
{
    double at = samples->start + ((double)i + 0.5) * samples->step, last = (double)(size - 1);
    if (at < -1 || at > (double)size)
        return (Neighbours){0};
    at = at < 0 ? 0 : at > last ? last : at;
    int64_t low = (int64_t)at;
    double fraction = at - (double)low;
    return (Neighbours){true, {low, min_int(low + 1, size - 1)}, {1 - fraction, fraction}};
}

/* Adds one sample to the bin's value in each channel. In the mode `max`, ONNX takes the largest of
 * the four weighted pixels, and not of their sum. */
static void add_sample(const Regions *regions, const double *image, Neighbours y, Neighbours x,
                       double *values)
{
    int64_t plane = regions->size[0] * regions->size[1];
    for (int corner = 0; corner < 4; corner++) {
        const double *pixel = image + y.pixel[corner / 2] * regions->size[1] + x.pixel[corner % 2];
        double weight = y.weight[corner / 2] * x.weight[corner % 2];
        for (int64_t c = 0; c < regions->channels; c++) {
            double term = weight * pixel[c * plane];
            values[c] = !regions->maximum ? values[c] + term : term > values[c] ? term : values[c];
        }
    }
}

static void align_bin(const Regions *regions, const double *image, Samples down, Samples across,
                      double *values)
{
    for (int64_t c = 0; c < regions->channels; c++)
        values[c] = regions->maximum ? -INFINITY : 0;

    double count = (double)down.count * (double)across.count, on_map = 0;
    for (int64_t i = down.begin; i < down.end; i++)
        for (int64_t j = across.begin; j < across.end; j++) {
            Neighbours y = roi_neighbours(&down, i, regions->size[0]);
            Neighbours x = roi_neighbours(&across, j, regions->size[1]);
            if (y.on_map && x.on_map) {
                add_sample(regions, image, y, x, values);
                on_map++;
            }
        }

    for (int64_t c = 0; c < regions->channels; c++)
        if (on_map == 0 || (regions->maximum && on_map < count && values[c] < 0))
            values[c] = 0;
        else if (!regions->maximum)
            values[c] /= count;
}

/* A task is one bin of one region, in all channels: they share the positions of their samples. */
static void align(const Call *call, Tasks tasks)
{
    const Regions *regions = call->state;
    int64_t bins = regions->bins[0] * regions->bins[1];
    int64_t image_size = regions->channels * regions->size[0] * regions->size[1];
    double *values = tasks.scratch;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t r = task / bins, bin = task % bins;
        const double *region = input_reals(call, 1) + 4 * r;
        align_bin(regions, input_reals(call, 0) + index_at(call->in[2], r) * image_size,
                  roi_samples(call, region, 0, bin / regions->bins[1]),
                  roi_samples(call, region, 1, bin % regions->bins[1]), values);
        for (int64_t c = 0; c < regions->channels; c++)
            output_reals(call, 0)[(r * regions->channels + c) * bins + bin] = values[c];
    }
}

/* ---- MaxRoiPool */

typedef struct {
    int64_t begin, end;
} Span;

/* Halves go away from 0. */
static int64_t nearest_pixel(double coordinate)
{
    double rounded = (float)coordinate;
    return (int64_t)(rounded + copysign(0.5, rounded));
}

static Span bin_pixels(const Regions *regions, const double *region, int axis, int64_t bin)
{
    int64_t first = nearest_pixel(region[1 - axis] * regions->scale);
    int64_t last = nearest_pixel(region[3 - axis] * regions->scale);
    double length = (double)max_int(last - first + 1, 1), bins = (double)regions->bins[axis];
    int64_t begin = first + (int64_t)floor((double)bin * length / bins);
    int64_t end = first + (int64_t)ceil((double)(bin + 1) * length / bins);
    return (Span){clamp_int(begin, 0, regions->size[axis]), clamp_int(end, 0, regions->size[axis])};
}

/* A task is one output. A region's row starts with the number of its image. */
static void max_pool(const Call *call, Tasks tasks)
{
    const Regions *regions = call->state;
    int64_t bins = regions->bins[0] * regions->bins[1], width = regions->size[1];
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        const double *row = input_reals(call, 1) + 5 * (task / bins / regions->channels);
        int64_t channel = (int64_t)row[0] * regions->channels + task / bins % regions->channels;
        const double *plane = input_reals(call, 0) + channel * regions->size[0] * width;
        Span down = bin_pixels(regions, row + 1, 0, task % bins / regions->bins[1]);
        Span across = bin_pixels(regions, row + 1, 1, task % regions->bins[1]);

        double largest = down.begin < down.end && across.begin < across.end ? -INFINITY : 0;
        for (int64_t y = down.begin; y < down.end; y++)
            for (int64_t x = across.begin; x < across.end; x++)
                if (plane[y * width + x] > largest)
                    largest = plane[y * width + x];
        output_reals(call, 0)[task] = largest;
    }
}

/* ---- Checks and shapes */

static Status prepare_regions(Call *call, int64_t columns, int64_t bins_down, int64_t bins_across)
{
    const Tensor *x = call->in[0], *rois = call->in[1];
    TRY(expect_rank(x, 4, 4, "the input"));
    REQUIRE(x->shape.dims[2] > 0 && x->shape.dims[3] > 0, "the feature map has no pixels");
    TRY(expect_type(rois, TYPES_FLOAT, "the regions"));
    TRY(expect_rank(rois, 2, 2, "the regions"));
    TRY(expect_shape(rois, &(Shape){2, {rois->shape.dims[0], columns}}, "the regions"));
    REQUIRE(bins_down > 0 && bins_across > 0, "the output's height and width must be positive");

    *(Regions *)call->state = (Regions){
        .channels = x->shape.dims[1],
        .size = {x->shape.dims[2], x->shape.dims[3]},
        .bins = {bins_down, bins_across},
        .scale = attribute_float(call, "spatial_scale", 1),
    };
    Shape shape = {4, {rois->shape.dims[0], x->shape.dims[1], bins_down, bins_across}};
    set_output(call, 0, x->type, &shape);
    return shape_check(&shape);
}

static Status prepare_align(Call *call)
{
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const transforms[] = {"half_pixel", "output_half_pixel", NULL};
    TRY(prepare_regions(call, 4, attribute_int(call, "output_height", 1),
                        attribute_int(call, "output_width", 1)));
    int64_t count = call->in[1]->shape.dims[0];
    TRY(expect_type(call->in[2], TYPES_INDEX, "the batch indices"));
    TRY(expect_count(call->in[2], count, "the batch indices"));

    Regions *regions = call->state;
    int mode, transform;
    TRY(attribute_choice(call, "mode", modes, &mode));
    TRY(attribute_choice(call, "coordinate_transformation_mode", transforms, &transform));
    regions->maximum = mode == 1;
    regions->half_pixel = call->opset >= 16 && transform == 0;
    regions->sampling_ratio = max_int(attribute_int(call, "sampling_ratio", 0), 0);
    if (regions->sampling_ratio > MAX_SAMPLING_RATIO)
        return fail(STATUS_LIMIT, "sampling_ratio is over %d", MAX_SAMPLING_RATIO);

    call->raw_inputs = 1U << 2; /* the batch indices */
    call->task_count = count * regions->bins[0] * regions->bins[1];
    call->task_cost = 2 * CYCLES_LOCATE + CYCLES_PER_BIN * regions->channels;
    call->task_scratch_bytes = regions->channels * (int64_t)sizeof(double);
    return STATUS_OK;
}

static Status prepare_max_pool(Call *call)
{
    IntList bins = attribute_ints(call, "pooled_shape");
    REQUIRE(bins.count == 2, "pooled_shape must be a height and a width");
    call->task_cost = 2 * CYCLES_LOCATE;
    return prepare_regions(call, 5, bins.values[0], bins.values[1]);
}

Status roi_check(const Call *call, const double *rows)
{
    const Regions *regions = call->state;
    int64_t columns = call->in[1]->shape.dims[1], images = call->in[0]->shape.dims[0];
    for (int64_t r = 0; r < call->in[1]->shape.dims[0]; r++) {
        const double *row = rows + r * columns;
        double image = columns == 5 ? row[0] : (double)index_at(call->in[2], r);
        if (!(image >= 0 && image < (double)images))
            return fail(STATUS_BAD_INPUT,
                        "region %" PRId64 " is in image %g of a batch of %" PRId64, r, image,
                        images);
        for (int64_t i = columns - 4; i < columns; i++)
            if (!(fabs(row[i] * regions->scale) <= MAX_COORDINATE))
                return fail(STATUS_BAD_INPUT, "region %" PRId64 " has the coordinate %g", r,
                            row[i] * regions->scale);
    }
    return STATUS_OK;
}

static Status check_regions(const Call *call)
{
    return roi_check(call, input_reals(call, 1));
}

#define REGIONS(op_name, first_opset, input_count, prepare_function, kernel_function)       \
    {                                                                                       \
        .name = (op_name), .since = (first_opset), .inputs = {input_count, input_count},    \
        .outputs = {1, 1}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL,                 \
        .state_size = sizeof(Regions), .prepare = (prepare_function), .run = check_regions, \
        .kernel = (kernel_function)                                                         \
    }

static const Operator operators[] = {
    REGIONS("RoiAlign", 10, 3, prepare_align, align),
    REGIONS("MaxRoiPool", 1, 2, prepare_max_pool, max_pool),
};
OPERATOR_FILE(roi_pool, operators);
