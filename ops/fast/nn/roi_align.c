/* RoiAlign: each bin is a blend of whole channels-last pixels. */
#include "core/call.h"
#include "ops/detect/roi_pool.h"
#include "ops/fast/lowering.h"

enum { CORNERS = 4, MOST_TAPS = 1 + 16 * CORNERS };

typedef struct {
    const Kernels *kernels;
    Call *call;
    const float *input;
    double *corners; /* of the regions */
    float *output;
    int64_t input_pitch, output_pitch;
} AlignStep;

static void align_bin(const AlignStep *step, const float *image, Samples down, Samples across,
                      float *y)
{
    const Regions *regions = step->call->state;
    /* The first tap is the sum so far, so that a bin may have any number of samples. */
    const float *pixels[MOST_TAPS] = {y};
    float weights[MOST_TAPS] = {1};
    int64_t taps = 1;
    memset(y, 0, (size_t)regions->channels * sizeof *y);
    for (int64_t i = down.begin; i < down.end; i++) {
        Neighbours rows = roi_neighbours(&down, i, regions->size[0]);
        for (int64_t j = across.begin; rows.on_map && j < across.end; j++) {
            Neighbours columns = roi_neighbours(&across, j, regions->size[1]);
            for (int corner = 0; columns.on_map && corner < CORNERS; corner++, taps++) {
                int64_t pixel =
                    rows.pixel[corner / 2] * regions->size[1] + columns.pixel[corner % 2];
                pixels[taps] = image + pixel * step->input_pitch;
                weights[taps] = (float)(rows.weight[corner / 2] * columns.weight[corner % 2]);
            }
            if (taps == MOST_TAPS) {
                step->kernels->blend(y, pixels, weights, taps, regions->channels);
                taps = 1;
            }
        }
    }
    step->kernels->blend(y, pixels, weights, taps, regions->channels);
    float count = (float)down.count * (float)across.count;
    step->kernels->divide_rows(&(Patch){.data = y, .rows = 1, .length = regions->channels}, &count,
                               true);
}

static void run_bins(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const AlignStep *step = context;
    const Regions *regions = step->call->state;
    int64_t bins = regions->bins[0] * regions->bins[1];
    int64_t image_step = regions->size[0] * regions->size[1] * step->input_pitch;
    for (int64_t task = begin; task < end; task++) {
        const double *region = step->corners + CORNERS * (task / bins);
        align_bin(step, step->input + index_at(step->call->in[2], task / bins) * image_step,
                  roi_samples(step->call, region, 0, task % bins / regions->bins[1]),
                  roi_samples(step->call, region, 1, task % regions->bins[1]),
                  step->output + task * step->output_pitch);
    }
}

static Status run_align(void *parameters, int threads)
{
    const AlignStep *step = parameters;
    TRY(roi_check(step->call, step->corners));
    parallel_for(threads, step->call->task_count, step->call->task_cost / step->kernels->lanes,
                 run_bins, parameters);
    return STATUS_OK;
}

Status lower_roi_align(Plan *plan, Call *call)
{
    if (!is_single(call->out[0].type) || ((const Regions *)call->state)->maximum)
        return STATUS_OK;
    Layout layout = layout_channels_last(4);
    View input, corners, images, output;
    TRY(plan_view_as(plan, input_value(call, 0), TYPE_FLOAT32, layout, &input));
    TRY(plan_view_as(plan, input_value(call, 1), TYPE_FLOAT64, layout_plain(), &corners));
    TRY(plan_view_as(plan, input_value(call, 2), call->in[2]->type, layout_plain(), &images));
    TRY(fast_output(plan, output_value(call), TYPE_FLOAT32, layout, &output));

    AlignStep *step;
    TRY(plan_keep_call(plan, call, &call));
    TRY_ALLOCATE(step, plan_step(plan, "roi align", run_align, sizeof *step, 0));
    *step = (AlignStep){.kernels = plan_kernels(plan),
                        .call = call,
                        .input_pitch = view_pitch(&input, &layout),
                        .output_pitch = view_pitch(&output, &layout)};
    plan_bind(plan, &step->input, &input);
    plan_bind(plan, &step->corners, &corners);
    plan_bind(plan, &call_input(call, 2)->data, &images);
    plan_bind(plan, &step->output, &output);
    return STATUS_OK;
}
