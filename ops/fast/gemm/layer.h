/* A layer: a product of an input and weights, and all that its epilogue can take over from the
 * nodes after it. Every convolution and matrix product goes through this:
 *
 *     layer_begin or layer_begin_quantized    what is multiplied, in floats or in integers
 *     layer_fuse                              which later nodes go into the epilogue
 *     layer_input, layer_weights              the operands, as the kernel wants them
 *     layer_step                              the output, and the step
 */
#ifndef KARAT_OPS_FAST_GEMM_LAYER_H
#define KARAT_OPS_FAST_GEMM_LAYER_H

#include "ops/fast/gemm/packing.h"
#include "ops/fast/match/activation.h"
#include "ops/fast/match/bytes.h"

enum {
    MOST_AFFINE_NODES = 4,
    MOST_FUSED_NODES = MOST_AFFINE_NODES + MOST_ACTIVATION_NODES + MOST_ROUNDINGS + 2
};

typedef struct {
    Call *call;
    Quantized input, weights, bias;
    int axis; /* of the channels in the output */
    int64_t channels;

    /* Unless it is 0, this many groups of a convolution, of `group_channels` outputs each, run as
     * one. Its weights are theirs along a diagonal, and zeros elsewhere. */
    int64_t merged_groups, group_channels;

    /* The operands are whole numbers, less their zero points, and the epilogue scales their sums.
     * A driver may set `kind` to WORD_FLOAT while float32 still holds every sum exactly. */
    bool integer;
    WordKind kind;
    bool centres_input; /* a step takes the zero point off the input, and not the driver off the
                           sums */

    /* The output is alpha * sums + beta * bias, unless the bias is an integer to add to the sums.
     */
    double alpha, beta;
    bool bias_joins_sums;

    /* The epilogue. `fused` begins with the affine nodes. */
    const Call *fused[MOST_FUSED_NODES];
    int fused_count, affine_count;
    FusedActivation activation;
    RoundTrip trips[MOST_ROUNDINGS];
    const Call *trip_biases[MOST_ROUNDINGS]; /* an Add after each; or NULL */
    int trip_count;
    Quantized residual;
    bool residual_last;
    Narrowing narrowing; /* with a scale in its target if the output is quantised */
    int output;
} Layer;

/* For a float operator, given its inputs and the axis of the weights along which the output
 * channels lie. If DequantizeLinear makes both operands, and nothing prevents it, the layer works
 * on their integers; a negative `weights_axis` forbids that. Returns false if the bias is not a
 * constant. */
bool layer_begin(Plan *plan, Call *call, int weights, int bias, int weights_axis, int output_axis,
                 Layer *layer);

/* For QLinearConv and its relatives. Returns false if the integer kernels cannot take it. */
bool layer_begin_quantized(Plan *plan, Call *call, int weights_axis, int output_axis, Layer *layer);

/* Suits the kind of word to rows of `depth` elements. An integer layer multiplies floats if they
 * are shorter than a word. A float layer multiplies bfloat16 if the user has chosen kernels that
 * do, and it is large enough to pay for converting its input. */
void layer_fit_depth(const Plan *plan, Layer *layer, int64_t depth);

/* Whether sums of this many products are the true integers, and can be stored as such if need be.
 */
bool layer_sums_are_exact(const Plan *plan, const Layer *layer, int64_t products);

/* Each node is taken only if nothing else reads its input. With `floats_only`, takes no residual
 * and no QuantizeLinear. */
void layer_fuse(const Plan *plan, Layer *layer, bool floats_only);

/* Whether the epilogue has no residual and stores floats, as the narrow kernels need. */
bool layer_is_simple(const Plan *plan, const Layer *layer);

/* The type of the input as the kernel reads it; and the input in that type. */
Type layer_input_type(const Plan *plan, const Layer *layer);
Status layer_input(Plan *plan, const Layer *layer, Layout layout, View *view);

/* The constant weights as floats, for a Packer; and their identity, extended by `format`. */
Status layer_weight_floats(Plan *plan, const Layer *layer, const UnalignedFloat **weights);
uint64_t layer_weights_identity(const Plan *plan, const Layer *layer, const char *format);

/* Sets packing->short_type if the weights are large, and 16 bits hold each of them exactly. */
Status layer_shorten_weights(Plan *plan, const Layer *layer, Packing *packing);

/* `count` matrices within the weights, packed one after another. */
typedef struct {
    Packing packing;
    int64_t count;
    const int64_t *starts; /* of each; NULL for one that starts at 0 */
} Matrices;

/* Packs them once if the weights are constant; otherwise adds a step that does, and then the steps
 * of the Packing refer to `source`, a float view of the weights. */
Status layer_weights(Plan *plan, const Layer *layer, const Matrices *matrices, const View *source,
                     View *packed);

/* The parameters of a layer's step begin with this. */
typedef struct {
    Epilogue epilogue;
    const Kernels *kernels;
    const void *input;
    int64_t input_pitch; /* in bytes */

    /* For integers. Quantisation may be dynamic, so these two are read in each run. */
    const float *input_scale;
    const void *zero_point;
    Type zero_point_type, input_type;
    int32_t zero; /* as the input stores it: layer_start sets it */
    int zero_offset;
    const float *scales; /* without the input's */
    int64_t channels;

    void *padding; /* a row of zeros, as the input stores them */
    int64_t padding_count;
} LayerStep;

typedef struct {
    const char *kernel;
    StepFunction *run;
    size_t size;
    Layout layout; /* of the output, with the channels innermost */
    const View *input;
    int64_t input_pitch, padding_count; /* in elements */
} LayerStepPlan;

/* Defines the output and adds the step. Returns its parameters. */
Status layer_step(Plan *plan, const Layer *layer, const LayerStepPlan *wanted, void **parameters);

/* What a step does first in each run. */
void layer_start(void *parameters);

/* A copy of the step that reads and writes where the band says. */
static inline LayerStep layer_in_band(const LayerStep *step, const Band *band)
{
    LayerStep copy = *step;
    copy.input = band->input ? band->input : copy.input;
    copy.epilogue.output = band->output ? band->output : copy.epilogue.output;
    return copy;
}

/* Runs a product of the layer, whose rows are filled in, and takes the zero point off its sums. */
void layer_multiply(const LayerStep *step, const Packing *packing, const void *packed,
                    int64_t column, Gemm *gemm);

#endif
