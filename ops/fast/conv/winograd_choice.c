/* Whether Winograd's convolution should beat the direct one, and at which size of tile. */
#include <math.h>

#include "ops/fast/conv/winograd.h"

/* The kernel and the stride that all the phases have, along both axes. */
static bool find_form(const Convolution *conv, WinogradTile *form)
{
    const Window *first = &conv->phases[0].window;
    int64_t kernel = first->kernel[2], stride = conv->undilated ? 1 : first->stride[2];
    if (!(kernel == 3 && stride <= 2) && !(kernel == 2 && stride == 1))
        return false;
    for (const Phase *phase = conv->phases; phase < conv->phases + conv->phase_count; phase++)
        for (int axis = 0; axis < SPATIAL_AXES; axis++) {
            const Window *window = &phase->window;
            if (axis == 0 ? window->kernel[axis] != max_int(kernel_planes(conv), 1)
                          : window->kernel[axis] != kernel ||
                                (!conv->undilated &&
                                 (window->stride[axis] != stride || window->dilation[axis] != 1)))
                return false;
        }
    *form = (WinogradTile){0, (int)kernel, (int)stride};
    return true;
}

/* On ARM, whose bytes are signed, a product of pairs is too slow beside one of bytes. */
static bool suits_winograd(const Plan *plan, const Convolution *conv)
{
    const ConvGeometry *g = conv->geometry;
    const Layer *layer = &conv->layer;
    return g->group_out_channels > NARROW_COLUMNS &&
           plan_is_constant(plan, layer->weights.values) &&
           (g->groups == 1 || !conv->window.transposed) &&
           (!layer->integer ||
            (g->group_in_channels % 2 == 0 && layer_input_type(plan, layer) != TYPE_INT8));
}

/* Cycles for one image and group, so that the choice, and with it the bits, stay the same at any
 * batch size and thread count. A core does two vector multiply-adds in a cycle. */
static double estimate_cycles(const Plan *plan, const Convolution *conv, WinogradTile form)
{
    /* For each word of weights, which is read from memory; and a price on memory and on time at
     * load, for each beyond both twice their number in the model and 2 MB. */
    const double weight_cycles = 1, growth_cycles = 4, small_words = 1 << 19;
    /* For a vector at one position, and the words that starting and ending a sum amount to. */
    const double input_cycles = 3, output_cycles = 3, overhead_words = 6;

    const Window *window = &conv->phases[0].window;
    WordKind kind = form.outputs == 0 ? conv->layer.kind : transformed_kind(conv);
    /* Such a product takes three instructions where one of pairs takes two. */
    const double slowness = kind == WORD_QUAD && plan_kernels(plan)->quads_saturate ? 1.6 : 1;
    int64_t lanes = plan_kernels(plan)->lanes,
            words = divide_up(conv->geometry->group_in_channels * element_bytes(kind), WORD_BYTES),
            vectors = divide_up(conv->geometry->group_out_channels, lanes);
    double matrix = (double)(words * vectors * lanes);
    if (form.outputs == 0)
        return (double)window->taps * matrix *
               (slowness * (double)round_up(window->output_size, 2) / (2 * (double)lanes) +
                weight_cycles);

    double planes = (double)kernel_planes(conv),
           weights = planes * pow(weights_side(form), 2) * matrix;
    double allowed =
        fmax(2 * (double)window->taps * matrix, small_words / (double)conv->geometry->groups);
    double sharers = conv->undilated ? (double)conv->phase_count : 1; /* of the weights */
    double tile = planes * input_cycles * (double)divide_up(words, lanes) +
                  (output_cycles + (planes * (double)words + overhead_words) / 2) * (double)vectors;
    return (double)round_up(tiles_in_image(window, form), 2) * pow(tile_side(form), 2) * tile +
           weights * weight_cycles + fmax(weights - allowed, 0) * growth_cycles / sharers;
}

enum { THRESHOLD_DISTANCE = 4, MOST_READERS_SEARCHED = 4 };

/* G holds sixths, so a sum that is whole, or zero, comes out a last bit off. An operator that
 * rounds, compares or divides by it would make that a wrong answer. */
static bool meets_a_threshold(const Plan *plan, int value, int distance)
{
    static const char *const thresholds[] = {
        "Floor",       "Ceil",    "Round",          "Sign",       "Equal", "Less",
        "LessOrEqual", "Greater", "GreaterOrEqual", "Reciprocal", "Mod"};
    for (int r = 0; r < min_int(plan_reader_count(plan, value), MOST_READERS_SEARCHED); r++) {
        const Call *reader = plan_reader(plan, value, r);
        for (size_t i = 0; i < sizeof thresholds / sizeof *thresholds; i++)
            if (call_is(reader, thresholds[i]))
                return true;
        if ((call_is(reader, "Cast") && !type_is_float(reader->out[0].type)) ||
            (call_is(reader, "Div") && input_value(reader, 1) == value))
            return true;
        if (distance > 1 && reader->multiply_adds == 0 && has_output(reader, 0) &&
            type_is_float(reader->out[0].type) &&
            meets_a_threshold(plan, output_value(reader), distance - 1))
            return true;
    }
    return false;
}

Status choose_winograd(Plan *plan, const Convolution *conv, WinogradTile *best)
{
    WinogradTile form;
    best->outputs = 0;
    if (!suits_winograd(plan, conv) || !find_form(conv, &form))
        return STATUS_OK;
    const double margin = 0.93; /* the estimate is rough */
    double least = margin * estimate_cycles(plan, conv, form);
    for (form.outputs = 2; form.outputs <= 4; form.outputs += 2) {
        double cycles = estimate_cycles(plan, conv, form);
        bool wins = cycles < least;
        if (wins && conv->layer.integer)
            TRY(winograd_is_exact(plan, conv, form, &wins));
        if (wins) {
            least = margin * cycles;
            *best = form;
        }
    }
    if (best->outputs > 0 && !conv->layer.integer && /* whose transforms are exact */
        (meets_a_threshold(plan, output_value(conv->layer.call), THRESHOLD_DISTANCE) ||
         !plan_may_mix_pixels(plan)))
        best->outputs = 0;
    return STATUS_OK;
}
