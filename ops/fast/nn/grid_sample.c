/* GridSample on images: each output pixel is a blend of whole channels-last input pixels. */
#include "ops/nn/grid_sample.h"

#include "ops/fast/lowering.h"

typedef struct {
    const Kernels *kernels;
    const GridSample *sample;
    const float *input, *grid;
    float *output;
    int64_t height, width, points, input_pitch, output_pitch;
} SampleStep;

/* Most points are bilinear, and lie well inside the image. */
static inline AxisTaps taps_along(const GridSample *sample, double coordinate, int64_t length)
{
    double size = (double)length;
    double x = sample->align_corners ? (coordinate + 1) / 2 * (size - 1)
                                     : ((coordinate + 1) * size - 1) / 2;
    if (sample->mode != SAMPLE_LINEAR || !(x > 0 && x < size - 1) || x == (double)(int64_t)x)
        return taps_around(sample, coordinate, size, TYPE_FLOAT32);
    int64_t before = (int64_t)x;
    return (AxisTaps){.count = 2,
                      .pixel = {before, before + 1},
                      .weight = {1 - (x - (double)before), x - (double)before}};
}

static void run_points(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const SampleStep *step = context;
    const GridSample *sample = step->sample;
    for (int64_t point = begin; point < end; point++) {
        const float *at = step->grid + 2 * point, *pixels[MAX_TAPS * MAX_TAPS];
        const float *image =
            step->input + point / sample->output_size * sample->input_size * step->input_pitch;
        AxisTaps across = taps_along(sample, at[0], step->width);
        AxisTaps down = taps_along(sample, at[1], step->height);
        float weights[MAX_TAPS * MAX_TAPS], *y = step->output + point * step->output_pitch;
        int64_t count = 0;
        for (int64_t i = 0; i < down.count; i++)
            for (int64_t j = 0; j < across.count; j++, count++) {
                pixels[count] =
                    image + (down.pixel[i] * step->width + across.pixel[j]) * step->input_pitch;
                weights[count] = (float)(down.weight[i] * across.weight[j]);
            }
        if (count > 0)
            step->kernels->blend(y, pixels, weights, count, sample->channels);
        else
            memset(y, 0, (size_t)sample->channels * sizeof *y);
    }
}

static Status run_sample(void *parameters, int threads)
{
    const SampleStep *step = parameters;
    parallel_for(threads, step->points, 150 + step->sample->channels, run_points, parameters);
    return STATUS_OK;
}

Status lower_grid_sample(Plan *plan, Call *call)
{
    const GridSample *sample = call->state;
    if (sample->rank != 2 || !is_single(call->out[0].type) || !is_single(call->in[1]->type))
        return STATUS_OK;
    Layout layout = layout_channels_last(4);
    View input, grid, output;
    TRY(plan_view_as(plan, input_value(call, 0), TYPE_FLOAT32, layout, &input));
    TRY(plan_view_as(plan, input_value(call, 1), TYPE_FLOAT32, layout_plain(), &grid));
    TRY(fast_output(plan, output_value(call), TYPE_FLOAT32, layout, &output));

    SampleStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "grid sample", run_sample, sizeof *step, 0));
    *step = (SampleStep){plan_kernels(plan),
                         sample,
                         .height = input.shape.dims[2],
                         .width = input.shape.dims[3],
                         .points = shape_count(&grid.shape) / 2,
                         .input_pitch = view_pitch(&input, &layout),
                         .output_pitch = view_pitch(&output, &layout)};
    plan_bind(plan, &step->input, &input);
    plan_bind(plan, &step->grid, &grid);
    plan_bind(plan, &step->output, &output);
    return STATUS_OK;
}
