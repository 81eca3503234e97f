/* Winograd's transforms mix all the pixels of a tile, and count on cancellation to separate them
 * again. A NaN never cancels, and a huge value leaves its rounding error in outputs that do not
 * read it. Depth maps and rasters mark their holes with just such values. This looks for them. */
#include "ops/fast/conv/outliers.h"

#include <math.h>

#include "ops/fast/conv/conv.h"
#include "ops/fast/elementwise/program.h"

enum { BLOCK = 4096, SAMPLES = 509, FEWEST_PIXELS = 16 };

/* The largest magnitude, or NaN. */
static float peak_of(const Kernels *kernels, const Tensor *tensor)
{
    float block[BLOCK], peak = 0;
    for (int64_t at = 0, count = tensor_count(tensor); at < count; at += BLOCK) {
        int64_t length = min_int(count - at, BLOCK);
        void *from = (char *)tensor->data + (size_t)at * type_size(tensor->type);
        bool is_float32 = tensor->type == TYPE_FLOAT32;
        if (!is_float32 && type_in(tensor->type, TYPES_LOADABLE))
            kernels->load(
                block,
                &(Patch){
                    .data = from, .type = tensor->type, .rows = 1, .length = length, .step = 1});
        else if (!is_float32)
            convert_elements(TYPE_FLOAT32, block, tensor->type, from, length);
        Extremes found = kernels->extremes(is_float32 ? from : block, length);
        if (found.has_nan)
            return NAN;
        peak = fmaxf(peak, fmaxf(-found.lowest, found.highest));
    }
    return peak;
}

/* The peak stands out if most values are tiny beside it. Where holes are the majority, it stands
 * out by the gap between them and the rest. A zero has no size, and counts as 1. */
static bool stands_out(const Tensor *tensor, float peak)
{
    const double tiny = peak / 1024, gap_bottom = peak / 64, gap_top = peak / 4;
    const double golden_ratio =
        0.6180339887498949; /* its multiples fall in step with no row length */
    int64_t count = tensor_count(tensor), samples = min_int(count, SAMPLES);
    int64_t step = count > samples ? (int64_t)(golden_ratio * (double)count) : 1;
    int64_t tiny_count = 0, in_gap = 0, under_gap = 0;
    for (int64_t i = 0, at = 0; i < samples; i++, at += at + step < count ? step : step - count) {
        double size = fabs(tensor_real(tensor, at));
        tiny_count += (size == 0 ? 1 : size) < tiny;
        in_gap += size > gap_bottom && size <= gap_top;
        under_gap += size > 0 && size <= gap_bottom;
    }
    return 2 * tiny_count > samples || (in_gap == 0 && under_gap > 0);
}

bool has_outliers(const Runtime *runtime, const Tensor *tensor)
{
    const float near_overflow = 1e30F;
    if (!type_in(tensor->type, TYPES_TENSOR) || type_size(tensor->type) == 1 ||
        (tensor->type == TYPE_INT64 && tensor->shape.rank < 3) || /* which are tokens */
        tensor_count(tensor) < FEWEST_PIXELS)
        return false;
    float peak = peak_of(kernels_for(runtime->isa), tensor);
    return !(peak < near_overflow) || stands_out(tensor, peak);
}

/* ---- Holes that the graph makes, as the reciprocal of a depth map does at each zero */

/* Whether the value is an image that comes from an input, through a few nodes but no layer. */
static bool is_raw_image(const Plan *plan, int value, int *budget)
{
    if (value == NO_VALUE || plan_is_constant(plan, value) ||
        plan_tensor(plan, value)->shape.rank < 2 ||
        tensor_count(plan_tensor(plan, value)) < FEWEST_PIXELS || --*budget < 0)
        return false;
    const Call *call = plan_producer(plan, value);
    bool passes_pixels = call && call->multiply_adds == 0 && optional_input(call, 0) &&
                         !strstr(call->node->op->name, "Reduce") &&
                         !strstr(call->node->op->name, "Global");
    for (int i = 0; passes_pixels && i < call->input_count; i++)
        if (is_raw_image(plan, input_value(call, i), budget))
            return true;
    return !call;
}

static bool is_huge(const Plan *plan, int value)
{
    const double least = 1000;
    double number;
    return plan_scalar(plan, value, &number) && !(fabs(number) < least);
}

bool makes_holes(const Plan *plan, const Call *call)
{
    int budget = 8;
    double exponent;
    if (!is_single(call->out[0].type))
        return false;
    if (call_is(call, "Where"))
        for (int i = 1; i <= 2; i++)
            if (is_huge(plan, input_value(call, i)))
                return is_raw_image(plan, input_value(call, 3 - i), &budget);
    bool has_pole = call_is(call, "Log") || call_is(call, "Reciprocal") || call_is(call, "Sqrt") ||
                    (call_is(call, "Pow") && plan_scalar(plan, input_value(call, 1), &exponent) &&
                     exponent < 1);
    return (has_pole || call_is(call, "Div")) &&
           is_raw_image(plan, input_value(call, !has_pole), &budget);
}
