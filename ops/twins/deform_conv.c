/* DeformConv as a product: the rows are output channels, the columns are output positions, and the
 * depth runs over the samples that a position sees. */
#include "ops/nn/deform_conv.h"

#include "ops/twins/block.h"

enum { POSITIONS = 48 }; /* of a task: a multiple of every strip, whose samples stay in the cache */

typedef struct {
    BlockScratch block;
    double samples[]; /* (POSITIONS, in_channels, taps) */
} Scratch;

/* `y` is the first of the task's positions, in the first channel of its image. */
static void multiply(const Call *call, Scratch *scratch, int64_t columns, double *y)
{
    const DeformConv *deform = call->state;
    const ConvGeometry *conv = &deform->conv;
    const double *bias =
        deform->inputs.bias == NO_INPUT ? NULL : input_reals(call, deform->inputs.bias);
    int64_t depth = conv->group_in_channels * conv->window.taps;
    for (int64_t m = 0, rows; m < conv->out_channels; m += rows) {
        rows = min_int(BLOCK_ROWS, conv->group_out_channels - m % conv->group_out_channels);
        Block block = block_begin(call, &scratch->block, rows, columns);
        block.exact = false; /* a sample has all the bits of a double */
        Factors factors = {
            .depth = depth,
            .a = floats_from(input_floats(call, deform->inputs.weights), m * depth),
            .b = {scratch->samples + m / conv->group_out_channels * depth, TYPE_FLOAT64},
            .a_row_step = depth,
            .a_depth_step = 1,
            .b_depth_step = 1,
            .stretches =
                &(Stretch){.count = columns, .to_step = 1, .from_step = conv->groups * depth},
            .stretch_count = 1,
        };
        block_accumulate(&block, &factors);
        for (int64_t row = 0; row < rows; row++)
            for (int64_t j = 0; j < columns; j++) {
                double sum = scratch->block.sums[row][j];
                y[(m + row) * conv->window.output_size + j] = bias ? sum + bias[m + row] : sum;
            }
    }
}

static void kernel(const Call *call, Tasks tasks)
{
    const DeformConv *deform = call->state;
    const ConvGeometry *conv = &deform->conv;
    const double *offset = input_reals(call, deform->inputs.offset);
    const double *mask =
        deform->inputs.mask == NO_INPUT ? NULL : input_reals(call, deform->inputs.mask);
    int64_t positions = conv->window.output_size, pieces = divide_up(positions, POSITIONS);
    Scratch *scratch = tasks.scratch;
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        int64_t image = task / pieces, first = task % pieces * POSITIONS;
        int64_t columns = min_int(POSITIONS, positions - first);
        for (int64_t j = 0; j < columns; j++)
            deform_gather_samples(call, offset, mask, image, first + j,
                                  scratch->samples + j * conv->in_channels * conv->window.taps);
        multiply(call, scratch, columns,
                 output_reals(call, 0) + image * conv->out_channels * positions + first);
    }
}

void choose_deform_conv_twin(Call *call)
{
    if (call->kernel != deform_conv_kernel)
        return;
    const ConvGeometry *conv = &((const DeformConv *)call->state)->conv;
    if (conv->group_out_channels < TWIN_ROWS || call->task_scratch_bytes == 0)
        return;
    call->kernel = kernel;
    call->task_count = conv->batch * divide_up(conv->window.output_size, POSITIONS);
    call->task_cost = twin_task_cost(call);
    call->task_scratch_bytes = (int64_t)sizeof(Scratch) + POSITIONS * call->task_scratch_bytes;
}
