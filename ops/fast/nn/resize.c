/* Resize and Upsample along one or two axes that are neighbours in memory, from the tables of the
 * reference operator. The tensor is seen as (outer, height, width, inner): in channels-last,
 * `inner` is the channels of a pixel. */
#include "ops/nn/resize.h"

#include "ops/fast/lowering.h"

enum { MOST_TAPS = 8 };

typedef struct {
    const Kernels *kernels;
    ResizeAxis rows, columns;
    float *column_weights;
    int64_t *column_indices;
    int64_t outer, inner;
    size_t size; /* of an element */
    bool nearest;
    const char *input;
    char *output;
    int64_t input_pitch, output_pitch; /* between pixels, in elements */
    ThreadScratch scratch;
} ResizeStep;

static void copy_nearest(const ResizeStep *step, char *to, const char *row)
{
    const int64_t *index = step->columns.index;
    size_t bytes = (size_t)step->inner * step->size;
    int64_t from_step = step->input_pitch * (int64_t)step->size,
            to_step = step->output_pitch * (int64_t)step->size;
    for (int64_t x = 0; x < step->columns.output; x++)
        if (bytes == sizeof(float))
            memcpy(to + x * to_step, row + index[x] * from_step, sizeof(float));
        else
            memcpy(to + x * to_step, row + index[x] * from_step, bytes);
}

/* The taps of one output. If there are two, their weights still add up to exactly 1, so that a mask
 * of ones stays one: the smaller is 1 less the larger, which float32 subtracts without rounding. A
 * tap of no weight must not bring in a NaN, so it shares the work of the heaviest. */
static void round_taps(const ResizeAxis *axis, int64_t output, float *rounded, int64_t *indices)
{
    const double *weights = axis->weight + output * axis->taps;
    int64_t heaviest = 0;
    for (int64_t t = 0; t < axis->taps; t++) {
        rounded[t] = (float)weights[t];
        indices[t] = axis->index[output * axis->taps + t];
        heaviest = weights[t] > weights[heaviest] ? t : heaviest;
    }
    if (axis->taps == 2 && (float)(weights[0] + weights[1]) == 1 && rounded[heaviest] != 1)
        rounded[!heaviest] = 1 - rounded[heaviest];
    for (int64_t t = 0, last = heaviest; t < axis->taps; t++)
        if (weights[t] == 0) {
            rounded[t] = rounded[last] /= 2;
            indices[t] = indices[heaviest];
            last = t;
        }
}

/* `row` holds the input's rows, already mixed for this output row. */
static void interpolate_row(const ResizeStep *step, float *to, const float *row)
{
    const ResizeAxis *axis = &step->columns;
    const int64_t *index = step->column_indices;
    const float *weight = step->column_weights;
    if (step->inner == 1 && axis->taps == 2) {
        for (int64_t x = 0, pitch = step->output_pitch; x < 2 * axis->output; x += 2, to += pitch)
            *to = weight[x] * row[index[x]] + weight[x + 1] * row[index[x + 1]];
        return;
    }
    for (int64_t x = 0; x < axis->output;
         x++, to += step->output_pitch, index += axis->taps, weight += axis->taps) {
        if (step->inner < 4) {
            for (int64_t c = 0; c < step->inner; c++) {
                float sum = weight[0] * row[index[0] * step->inner + c];
                for (int64_t t = 1; t < axis->taps; t++)
                    sum += weight[t] * row[index[t] * step->inner + c];
                to[c] = sum;
            }
            continue;
        }
        const float *pixels[MOST_TAPS];
        for (int64_t t = 0; t < axis->taps; t++)
            pixels[t] = row + index[t] * step->inner;
        step->kernels->blend(to, pixels, weight, axis->taps, step->inner);
    }
}

static void run_rows(void *context, int64_t begin, int64_t end, int thread)
{
    const ResizeStep *step = context;
    const ResizeAxis *axis = &step->rows;
    int64_t input_row = step->columns.input * step->input_pitch * (int64_t)step->size;
    int64_t output_row = step->columns.output * step->output_pitch * (int64_t)step->size;
    for (int64_t task = begin; task < end; task++) {
        const char *plane = step->input + task / axis->output * axis->input * input_row;
        char *to = step->output + task * output_row;
        int64_t first_tap = task % axis->output * axis->taps;
        if (step->nearest && task > begin && first_tap > 0 && step->output_pitch == step->inner &&
            axis->index[first_tap] == axis->index[first_tap - 1]) {
            memcpy(to, to - output_row, (size_t)output_row);
            continue;
        }
        if (step->nearest) {
            copy_nearest(step, to, plane + axis->index[first_tap] * input_row);
            continue;
        }
        const float *rows[MOST_TAPS];
        float weights[MOST_TAPS], *mixed = scratch_of(&step->scratch, thread);
        int64_t indices[MOST_TAPS];
        round_taps(axis, task % axis->output, weights, indices);
        for (int64_t t = 0; t < axis->taps; t++)
            rows[t] = (const float *)(plane + indices[t] * input_row);
        step->kernels->blend(mixed, rows, weights, axis->taps, step->columns.input * step->inner);
        interpolate_row(step, (float *)to, mixed);
    }
}

static Status run_resize(void *parameters, int threads)
{
    const ResizeStep *step = parameters;
    parallel_for(threads, step->outer * step->rows.output,
                 step->columns.output * (step->inner / 4 + 8), run_rows, parameters);
    return STATUS_OK;
}

/* Fills in the sizes and the tables, or returns false if the axes that change are too far apart. */
static bool split_axes(const Resize *resize, const Layout *layout, ResizeStep *step,
                       int *width_place)
{
    static int64_t only_index;
    static double only_weight = 1;
    int last = resize->rank - 1;
    while (last > 0 && resize->axes[layout->axes[last]].identity)
        last--;
    *width_place = last;
    step->columns = resize->axes[layout->axes[last]];
    step->rows = last > 0 ? resize->axes[layout->axes[last - 1]]
                          : (ResizeAxis){.input = 1,
                                         .output = 1,
                                         .taps = 1,
                                         .identity = true,
                                         .index = &only_index,
                                         .weight = &only_weight};
    step->outer = step->inner = 1;
    for (int i = 0; i < resize->rank; i++) {
        const ResizeAxis *axis = &resize->axes[layout->axes[i]];
        if (axis->outside || axis->taps > MOST_TAPS || (i < last - 1 && !axis->identity))
            return false;
        if (i < last - 1 || i > last)
            *(i > last ? &step->inner : &step->outer) *= axis->input;
    }
    return true;
}

Status lower_resize(Plan *plan, Call *call)
{
    const Resize *resize = call->state;
    ResizeStep sizes = {.kernels = plan_kernels(plan), .nearest = resize->mode == RESIZE_NEAREST};
    if (resize->rank != call->in[0]->shape.rank || !(sizes.nearest || is_single(call->out[0].type)))
        return STATUS_OK;
    View input, output;
    int width_place;
    TRY(plan_view(plan, input_value(call, 0), &input));
    /* A result must be in the plain order, which costs less to reach while it is still small. */
    bool is_large_result = plan_reader_count(plan, output_value(call)) == 0 &&
                           tensor_count(&call->out[0]) >= 4 * tensor_count(call->in[0]);
    Layout layout = is_large_result ? layout_plain() : layout_of(&input);
    if (!split_axes(resize, &layout, &sizes, &width_place))
        return STATUS_OK;

    /* With one axis inside the width, pixels may lie apart; but rows that are mixed must be
     * gapless. */
    Type type = sizes.nearest ? input.type : TYPE_FLOAT32;
    Layout pixels = width_place == resize->rank - 2 ? layout_pitched(layout) : layout;
    TRY(plan_view_as(plan, input_value(call, 0), type, sizes.nearest ? pixels : layout, &input));
    TRY(fast_output(plan, output_value(call), type, pixels, &output));

    ResizeStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "resize", run_resize, sizeof *step, 0));
    *step = sizes;
    step->size = type_size(type);
    int64_t weights = step->nearest ? 0 : step->columns.output * step->columns.taps;
    TRY_ALLOCATE(step->column_weights, plan_allocate(plan, (size_t)weights, sizeof(float)));
    TRY_ALLOCATE(step->column_indices, plan_allocate(plan, (size_t)weights, sizeof(int64_t)));
    for (int64_t i = 0; i < weights; i += step->columns.taps)
        round_taps(&step->columns, i / step->columns.taps, step->column_weights + i,
                   step->column_indices + i);
    step->input_pitch = pixels.pitched ? view_pitch(&input, &pixels) : step->inner;
    step->output_pitch = pixels.pitched ? view_pitch(&output, &pixels) : step->inner;
    plan_bind(plan, &step->input, &input);
    plan_bind(plan, &step->output, &output);
    plan_thread_scratch(
        plan, &step->scratch,
        step->nearest ? 0 : (size_t)(step->columns.input * step->inner) * sizeof(float));
    return STATUS_OK;
}
