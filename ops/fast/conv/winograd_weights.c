/* The weights of Winograd's convolution, G weights G': see winograd.c. */
#include <math.h>
#include <stdlib.h>

#include "ops/fast/conv/winograd.h"

enum { MOST_WEIGHTS_SIDE = 6, MOST_KERNEL = 3 };

Packing winograd_packing(const Plan *plan, const Convolution *conv)
{
    return (Packing){.kernels = plan_kernels(plan),
                     .kind = transformed_kind(conv),
                     .columns = conv->geometry->group_out_channels,
                     .taps = 1,
                     .depth = kernel_planes(conv) * conv->geometry->group_in_channels,
                     .joined = 1,
                     .column_step = conv->column_step,
                     .depth_step = conv->depth_step};
}

/* ---- G. The row of a point p is (1, p, p^2), divided by the product of p's distances to the other
 * points, with the sign that the kernels' input transform has. At infinity only the last tap
 * counts.
 */

typedef struct {
    double at[MOST_WEIGHTS_SIDE - 1], divisors[MOST_WEIGHTS_SIDE - 1];
    double at_infinity;
} Points;

static const Points *points_of(WinogradTile form, bool integer)
{
    static const Points two_taps[] = {{{0, 1}, {1, 1}, 1}, {{0, 1, -1, 2}, {2, -2, -6, 6}, 1}};
    static const Points three_taps[] = {
        {{0, 1, -1}, {1, 2, 2}, 1},
        {{0, M_SQRT1_2, -M_SQRT1_2, M_SQRT2, -M_SQRT2}, {1, -1.5, -1.5, 6, 6}, 1},
        {{0, 1, -1, 2, -2}, {4, -6, -6, 24, 24}, 1.0 / 8}}; /* the output transform has the 8 */
    if (form.kernel == 2 || form.stride == 2)
        return &two_taps[form.outputs / 4];
    return &three_taps[form.outputs == 2 ? 0 : 1 + integer];
}

typedef struct {
    float rows[MOST_WEIGHTS_SIDE][MOST_KERNEL];
} WeightMatrix;

static WeightMatrix weight_matrix(WinogradTile form, bool integer)
{
    const Points *points = points_of(form, integer);
    double factor = integer ? (form.outputs == 4 ? 3 : 1) << tile_factor_twos(form) : 1;
    int taps = form.stride == 2 ? 2 : form.kernel, infinity = form.outputs + taps - 2;
    WeightMatrix g = {0};
    for (int i = 0; i < infinity; i++)
        for (int k = 0; k < taps; k++)
            g.rows[i][(int64_t)k * form.stride] =
                (float)(factor * pow(points->at[i], k) / points->divisors[i]);
    g.rows[infinity][form.kernel - 1] = (float)(factor * points->at_infinity);
    if (form.stride == 2)
        g.rows[infinity + 1][1] = (float)factor;
    return g;
}

/* ---- Transforming them. A task is some of the channels of one plane of one panel. */

enum { TASK_WORDS = 512 };

typedef struct {
    const Convolution *conv;
    const Phase *phase;
    WinogradTile form;
    Packing packing;
    WeightMatrix g;
    const UnalignedFloat *source;
    char *packed;
} Transform;

static int64_t channels_per_task(const Packing *packing)
{
    return TASK_WORDS * elements_per_word(packing->kind) /
           packing->kernels->panel_columns[packing->kind];
}

/* y = the sum over the kernel of factors[k] * rows[k], each `count` words at a pitch of `step`. */
static void mix(const Transform *job, void *y, const float *rows, int64_t step,
                const float *factors, int64_t count)
{
    const float *x[MOST_KERNEL] = {rows, rows + step, rows + (job->form.kernel - 1) * step};
    if (job->packing.kind == WORD_FLOAT) {
        job->packing.kernels->blend(y, x, factors, job->form.kernel, count);
        return;
    }
    typedef int16_t Pairs __attribute__((vector_size(16), aligned(4), may_alias));
    int16_t a = (int16_t)factors[0], b = (int16_t)factors[1], c = (int16_t)factors[2];
    for (int64_t i = 0; i < count * WORD_BYTES / (int64_t)sizeof(Pairs); i++)
        ((Pairs *)y)[i] = a * ((const Pairs *)x[0])[i] + b * ((const Pairs *)x[1])[i] +
                          c * ((const Pairs *)x[2])[i];
}

static void transform_weights(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const Transform *job = context;
    const Packing *packing = &job->packing;
    int64_t kernel = job->form.kernel, panel = packing->kernels->panel_columns[packing->kind];
    int64_t most = channels_per_task(packing), channels = job->conv->geometry->group_in_channels;
    int64_t pieces = divide_up(channels, most), planes = kernel_planes(job->conv);

    /* The one more is for the column sums that follow packed integers. */
    float taps[(MOST_KERNEL * MOST_KERNEL + 1) * TASK_WORDS], half[MOST_KERNEL][TASK_WORDS];
    for (int64_t task = begin; task < end; task++) {
        int64_t column = task / pieces / planes * panel, plane = task / pieces % planes;
        int64_t channel = task % pieces * most;
        Packing piece = *packing;
        piece.columns = min_int(piece.columns - column, panel);
        piece.depth = min_int(channels - channel, most);
        piece.taps = kernel * kernel;
        piece.tap_offsets = job->phase->tap_offsets + plane * piece.taps;
        pack_matrix(&piece, taps,
                    job->source + column * piece.column_step + channel * piece.depth_step);

        int64_t padded = round_up(piece.columns, packing->kernels->lanes);
        int64_t count = piece.depth / elements_per_word(packing->kind) * padded;
        char *to = (char *)packed_columns(packing, job->packed, column) +
                   (plane * channels + channel) * padded * element_bytes(packing->kind);
        for (int i = 0; i < weights_side(job->form); i++) {
            for (int64_t x = 0; x < kernel; x++)
                mix(job, half[x], taps + x * count, kernel * count, job->g.rows[i], count);
            for (int j = 0; j < weights_side(job->form); j++, to += packed_bytes(packing))
                mix(job, to, half[0], TASK_WORDS, job->g.rows[j], count);
        }
    }
}

static Status pack_weights(Plan *plan, const void *context, void *destination)
{
    Transform job = *(const Transform *)context;
    job.packed = destination;
    job.g = weight_matrix(job.form, job.conv->layer.integer);

    /* What follows each matrix is never read, but it goes into a compiled model. */
    size_t bytes = packed_bytes(&job.packing);
    size_t used = (size_t)((const char *)packed_column_sums(&job.packing, job.packed) - job.packed);
    int64_t matrices = (int64_t)weights_side(job.form) * weights_side(job.form),
            groups = job.conv->geometry->groups;
    for (int64_t i = 0; i < groups * matrices; i++)
        memset(job.packed + (size_t)i * bytes + used, 0, bytes - used);

    TRY(layer_weight_floats(plan, &job.conv->layer, &job.source));
    if (job.conv->folded)
        TRY(fold_weights(plan, job.conv, &job.source));
    int64_t tasks =
        packed_panels(&job.packing) * kernel_planes(job.conv) *
        divide_up(job.conv->geometry->group_in_channels, channels_per_task(&job.packing));
    for (int64_t group = 0; group < groups; group++) {
        parallel_for(plan_threads(plan), tasks, (int64_t)20 * TASK_WORDS, transform_weights, &job);
        job.source += job.conv->group_step;
        job.packed += (size_t)matrices * bytes;
    }
    return STATUS_OK;
}

Status winograd_weights(Plan *plan, const Convolution *conv, const Phase *phase, WinogradTile form,
                        const void **weights)
{
    Transform job = {conv, phase, form, .packing = winograd_packing(plan, conv)};
    const int64_t sizes[] = {form.outputs,      form.kernel,  form.stride,
                             conv->column_step, conv->folded, conv->geometry->groups};
    uint64_t identity = identity_derive(layer_weights_identity(plan, &conv->layer, "winograd"),
                                        sizes, sizeof sizes);
    identity =
        identity_derive(identity, phase->tap_offsets, (size_t)phase->window.taps * sizeof(int64_t));
    size_t count = (size_t)(conv->geometry->groups * weights_side(form) * weights_side(form));
    return plan_packed(plan, identity, count * packed_bytes(&job.packing), pack_weights, &job,
                       weights);
}

/* ---- The reach of integer weights */

enum { LARGEST_CENTRED = 255 }; /* a byte less its zero point */

typedef struct {
    float weight; /* the largest in magnitude */
    float sum;    /* of a column's positive weights, or of its negative ones */
} Reach;

static Status measure_reach(Plan *plan, const void *context, void *destination)
{
    const Convolution *conv = context;
    const UnalignedFloat *weights;
    TRY(layer_weight_floats(plan, &conv->layer, &weights));
    Reach reach = {0, 0};
    for (int64_t c = 0; c < conv->geometry->out_channels; c++) {
        int32_t sum = 0, magnitudes = 0, largest = 0;
        for (int64_t k = 0; k < conv->geometry->group_in_channels; k++)
            for (int64_t t = 0; t < conv->window.taps; t++) {
                int32_t w = (int32_t)weights[c * conv->column_step + k * conv->depth_step + t];
                sum += w;
                magnitudes += abs(w);
                largest = abs(w) > largest ? abs(w) : largest;
            }
        reach.weight = fmaxf(reach.weight, (float)largest);
        reach.sum = fmaxf(reach.sum, (float)(magnitudes + abs(sum)) / 2);
    }
    memcpy(destination, &reach, sizeof reach);
    return STATUS_OK;
}

static bool fits(WinogradTile form, const Reach *reach)
{
    WeightMatrix g = weight_matrix(form, true);
    float growth = 0;
    for (int i = 0; i < weights_side(form); i++)
        growth = fmaxf(growth, fabsf(g.rows[i][0]) + fabsf(g.rows[i][1]) + fabsf(g.rows[i][2]));
    return growth * growth * reach->weight <= INT16_MAX &&
           (double)LARGEST_CENTRED * reach->sum < ldexp(1, 31 - 2 * tile_factor_twos(form));
}

Status winograd_is_exact(Plan *plan, const Convolution *conv, WinogradTile form, bool *exact)
{
    int64_t terms = conv->window.taps * conv->geometry->group_in_channels;
    const void *reach = &(Reach){LARGEST_CENTRED, (float)(LARGEST_CENTRED * terms)};
    if (!fits(form, reach))
        TRY(plan_packed(plan,
                        identity_derive(layer_weights_identity(plan, &conv->layer, "reach"),
                                        &conv->column_step, sizeof conv->column_step),
                        sizeof(Reach), measure_reach, conv, &reach));
    *exact = fits(form, reach);
    return STATUS_OK;
}
