/* Judges each dumped tensor by its local error, in units of the noise that rounding could cause.
 *
 * The graph runs in float64 in five lanes: one as it is, and four with random noise of the size of
 * their rounding around every arithmetic node. At a dumped tensor, the first lane says what they
 * should have got and the spread of the others how far off they may be. Their tensor then replaces
 * ours in all lanes, so that no error is counted twice. */
#include <math.h>

#include "api/diff/diff.h"

enum { CLEAN, NOISY_LANES = 4, LANE_COUNT = 1 + NOISY_LANES };

/* What has happened to a value since the nearest dumped tensors. */
enum {
    NOISY = 1,
    MULTIPLIED = 2, /* by a Conv or a MatMul */
    DECIDED = 4,    /* noise met a step function; four lanes cannot try all its outcomes */
    UNSTEADY = 8,   /* noise changed a shape, or made a node fail */
    DRAWN = 16,     /* from random numbers, of which theirs are others */
    SPOILED = 32    /* made from a tensor of theirs that overflowed or could not be used */
};

typedef struct {
    karat_diff *diff;
    const Arithmetic *arithmetic;
    Lanes lanes;
    unsigned *history; /* for each value */
} Trial;

static bool is_real(const Tensor *tensor)
{
    return type_in(tensor->type, TYPES_FLOAT);
}

static uint64_t seed_of(int value, int reader, int lane)
{
    int64_t parts[] = {value, reader, lane};
    uint64_t seed = 0;
    for (int i = 0; i < 3; i++)
        seed = (seed ^ seed >> 29 ^ (uint64_t)parts[i]) * 0xD6E8FEB86659FD93U + 1;
    return seed;
}

static Status disturb(Tensor *tensor, Noise noise, uint64_t seed)
{
    if (noise.unit == 0)
        return STATUS_OK;
    Tensor noisy;
    TRY(add_noise(tensor, &noise, seed, &noisy));
    tensor_release(tensor);
    *tensor = noisy;
    return STATUS_OK;
}

/* ---- A node in all lanes */

static Status disturb_inputs(Trial *trial, const Node *node, int lane)
{
    Tensor *inputs = trial->lanes.inputs;
    if (role_of(node) == ROLE_QUANTIZE && is_real(&inputs[0])) {
        const Arithmetic *arithmetic = trial->arithmetic;
        double shift =
            varies(trial->diff, node->inputs[0]) ? 4 * arithmetic->unit : arithmetic->weight_shift;
        return nudge_towards_tie(&inputs[0], lane % 2 ? shift : -shift,
                                 trial->history[node->inputs[0]] & NOISY);
    }
    for (int i = 0; i < node_reads(node); i++)
        TRY(disturb(&inputs[i], input_noise(trial->arithmetic, node, i, &inputs[i]),
                    seed_of(node->inputs[i], (int)node->ordinal * 8 + i + 1, lane)));
    return STATUS_OK;
}

/* Noise may push a number out of a function's domain, where true rounding would not. */
static void keep_finite(const Tensor *noisy, const Tensor *clean)
{
    for (int64_t i = 0, count = tensor_count(noisy); i < count; i++)
        if (!isfinite(reals(noisy)[i]))
            reals(noisy)[i] = tensor_real(clean, i);
}

static Status run_noisy(Trial *trial, const Node *node, int lane, unsigned *history)
{
    Lanes *lanes = &trial->lanes;
    lanes_load(lanes, lane, node);
    TRY(disturb_inputs(trial, node, lane));
    Status status = lanes_run(lanes, lane, node, PRECISION_F64);
    if (!is_refusal(status))
        TRY(status);

    for (int i = 0; i < node->output_count; i++) {
        int value = node->outputs[i];
        if (!lanes_make(lanes, value))
            continue;
        Tensor *noisy = lane_value(lanes, lane, value), *clean = lane_value(lanes, CLEAN, value);
        if (status != STATUS_OK || is_real(noisy) != is_real(clean) ||
            !shape_equal(&noisy->shape, &clean->shape)) {
            replace_tensor(noisy, clean);
            *history |= UNSTEADY;
            continue;
        }
        Noise noise = output_noise(trial->arithmetic, node, &lanes->inputs[0], noisy);
        TRY(disturb(noisy, noise, seed_of(value, 0, lane)));
        if (noise.unit > 0)
            keep_finite(noisy, clean);
    }
    return STATUS_OK;
}

static unsigned history_after(const Trial *trial, const Node *node)
{
    unsigned history = 0;
    int real_inputs = 0;
    for (int i = 0; i < node_reads(node); i++) {
        if (node->inputs[i] == NO_VALUE)
            continue;
        const Tensor *input = lane_value(&trial->lanes, CLEAN, node->inputs[i]);
        history |= input->type ? trial->history[node->inputs[i]] : SPOILED;
        real_inputs += is_real(input);
    }
    Role role = role_of(node);
    if (role == ROLE_DECISION && (real_inputs > 1 || (real_inputs == 1 && history & NOISY)))
        history |= DECIDED;
    if (role != ROLE_COPY && role != ROLE_DECISION)
        history |= NOISY;
    if (node->op->flags & OP_RANDOM)
        history |= DRAWN;
    return role == ROLE_PRODUCT ? history | MULTIPLIED : history;
}

/* Constants are folded without noise, but for quantised weights: a last bit moves those a step. */
static bool stays_clean(const Trial *trial, const Node *node)
{
    for (int i = 0; i < node_reads(node); i++)
        if (node->inputs[i] != NO_VALUE && trial->history[node->inputs[i]] & NOISY &&
            !(node->op->flags & OP_READS_SHAPE))
            return false;
    for (int i = 0; i < node->output_count; i++)
        if (varies(trial->diff, node->outputs[i]))
            return false;
    return role_of(node) != ROLE_QUANTIZE;
}

/* The outputs of a node that cannot run on their tensors stay zeroed. */
static Status run_node(Trial *trial, const Node *node)
{
    Lanes *lanes = &trial->lanes;
    unsigned history = history_after(trial, node);
    lanes_load(lanes, CLEAN, node);
    Status status = lanes_can_run(lanes, node) ? lanes_run(lanes, CLEAN, node, PRECISION_F64)
                                               : STATUS_BAD_INPUT;
    if (!is_refusal(status))
        TRY(status);
    if (status != STATUS_OK)
        history = SPOILED;
    else if (stays_clean(trial, node))
        history = 0;

    for (int lane = 1; history & NOISY && lane < LANE_COUNT; lane++)
        TRY(run_noisy(trial, node, lane, &history));
    for (int i = 0; i < node->output_count; i++) {
        int value = node->outputs[i];
        if (!lanes_make(lanes, value))
            continue;
        trial->history[value] = history;
        for (int lane = 1; !(history & NOISY) && lane < LANE_COUNT; lane++)
            replace_tensor(lane_value(lanes, lane, value), lane_value(lanes, CLEAN, value));
    }
    return STATUS_OK;
}

/* ---- A dumped tensor */

static bool quantizes_to_integers(const Trial *trial, const Node *node, int value, Role role)
{
    return node && role_of(node) == role &&
           type_in(lane_value(&trial->lanes, CLEAN, value)->type, TYPES_INTEGER);
}

/* A lane's value in float64. That of a QuantizeLinear is taken before it is rounded. */
static Status lane_result(Trial *trial, const Node *node, int value, int lane, Tensor *result)
{
    if (!quantizes_to_integers(trial, node, value, ROLE_QUANTIZE))
        return tensor_convert(lane_value(&trial->lanes, lane, value), TYPE_FLOAT64, result);
    lanes_load(&trial->lanes, lane, node);
    return quantize_unrounded(trial->lanes.runtime, node, trial->lanes.inputs, result);
}

static Status add_deviations(Trial *trial, const Node *node, int value, int lane,
                             const Standard *standard)
{
    Tensor result;
    TRY(lane_result(trial, node, value, lane, &result));
    for (int64_t i = 0, count = tensor_count(&result); i < count; i++) {
        double deviation = reals(&result)[i] - reals(&standard->expected)[i];
        if (isfinite(deviation * deviation))
            reals(&standard->band)[i] += deviation * deviation;
    }
    tensor_release(&result);
    return STATUS_OK;
}

/* Whatever made it, their tensor has been rounded to their type, and then to that of the file. */
static Noise final_noise(const Trial *trial, const Dumped *dumped)
{
    Noise stored = storage_noise(dumped->tensor.type, dumped->digits);
    const Arithmetic *arithmetic = trial->arithmetic;
    return (Noise){fmax(stored.unit, arithmetic->unit),
                   fmax(stored.smallest_normal, arithmetic->smallest_normal), false};
}

/* Leaves each element's own noise in the band. */
static Status measure_noise(Trial *trial, const Node *node, const Dumped *dumped,
                            Standard *standard)
{
    int value = dumped->value;
    TRY(lane_result(trial, node, value, CLEAN, &standard->expected));
    TRY(tensor_create(&standard->band, TYPE_FLOAT64, &standard->expected.shape));
    int64_t count = tensor_count(&standard->band);
    double *band = standard->band.data;
    for (int64_t i = 0; i < count; i++)
        band[i] = 0;
    for (int lane = 1; trial->history[value] & NOISY && lane < LANE_COUNT; lane++)
        TRY(add_deviations(trial, node, value, lane, standard));

    bool quantized = quantizes_to_integers(trial, node, value, ROLE_QUANTIZE);
    standard->slack = quantized ? 0.5 : 0;
    Noise last = final_noise(trial, dumped);
    if (!quantized && !is_real(lane_value(&trial->lanes, CLEAN, value)))
        last.unit = dumped->digits ? storage_noise(TYPE_FLOAT64, dumped->digits).unit : 0;
    for (int64_t i = 0; i < count; i++) {
        double sampled = sqrt(band[i] / NOISY_LANES);
        double least = noise_amplitude(&last, reals(&standard->expected)[i]) / sqrt(3);
        band[i] = sampled > least ? sampled : least;
    }
    return STATUS_OK;
}

static Status give_verdict(Trial *trial, const Node *node, Dumped *dumped, const Tensor *theirs,
                           Standard *standard)
{
    karat_diff_tensor_info *info = &dumped->info;
    TRY(measure_noise(trial, node, dumped, standard));
    info->noise = ratio(root_mean_square(&standard->band), root_mean_square(&standard->expected));
    info->resolution = KARAT_DIFF_LIMIT * info->noise;
    TRY(add_noise_floor(&standard->band));

    bool fits = shape_equal(&theirs->shape, &standard->expected.shape);
    if (fits && quantizes_to_integers(trial, node, dumped->value, ROLE_REQUANTIZE))
        standard->slack = requantization_slack(theirs, &standard->expected);
    if (fits && quantizes_to_integers(trial, node, dumped->value, ROLE_QUANTIZE) &&
        !(trial->history[node->inputs[0]] & NOISY))
        count_ties(&standard->expected, lane_value(&trial->lanes, CLEAN, dumped->value), theirs,
                   &trial->diff->ties);

    int64_t worst;
    unsigned history = trial->history[dumped->value];
    bool failed = fails_standard(trial->diff, dumped, theirs, standard, &worst);
    bool few = !fits || info->over_limit <= 1 + info->count / 10;
    bool excused =
        !dumped->overflows && (history & (UNSTEADY | DRAWN) || (history & DECIDED && few));
    bool coarse = history & UNSTEADY || info->resolution > COARSEST_RESOLUTION;
    if (failed && !excused)
        record_bug(trial->diff, dumped, theirs, standard, worst);
    else if (failed || (coarse && info->local_error != 0))
        info->verdict = KARAT_VERDICT_UNDECIDED;
    return STATUS_OK;
}

/* Their tensor takes the place of ours in every lane. */
static Status adopt(Trial *trial, const Dumped *dumped, const Tensor *theirs)
{
    Lanes *lanes = &trial->lanes;
    int value = dumped->value;
    Tensor *clean = lane_value(lanes, CLEAN, value), adopted;
    if (!clean->type || dumped->misshapen) {
        trial->history[value] |= SPOILED;
        return STATUS_OK;
    }
    TRY(stand_in_for(clean, theirs, &adopted));
    for (int lane = 0; lane < LANE_COUNT; lane++)
        replace_tensor(lane_value(lanes, lane, value), &adopted);
    tensor_release(&adopted);
    trial->history[value] = dumped->overflows ? SPOILED : 0;

    /* They went on with more digits than they wrote down. */
    Noise stored = storage_noise(dumped->tensor.type, dumped->digits);
    if (stored.unit <= trial->arithmetic->unit || !is_real(clean) || clean->identity)
        return STATUS_OK;
    trial->history[value] |= NOISY;
    for (int lane = 1; lane < LANE_COUNT; lane++)
        TRY(disturb(lane_value(lanes, lane, value), stored, seed_of(value, -1, lane)));
    return STATUS_OK;
}

/* `node` is NULL for a value that the run starts from. */
static Status visit(Trial *trial, const Node *node, int value)
{
    Dumped *dumped = trial->diff->dump.of_value[value];
    if (!dumped)
        return STATUS_OK;
    dumped->has_product = trial->history[value] & MULTIPLIED;
    dumped->misshapen = false;
    dumped->info.verdict = KARAT_VERDICT_SKIPPED;
    dumped->info.score = dumped->info.local_error = dumped->info.noise = dumped->info.resolution =
        NAN;

    Tensor theirs;
    TRY(tensor_convert(&dumped->tensor, TYPE_FLOAT64, &theirs));
    Standard standard = {0};
    Status status = STATUS_OK;
    if (!(trial->history[value] & SPOILED))
        status = give_verdict(trial, node, dumped, &theirs, &standard);
    else
        dumped->misshapen =
            !shape_equal(&theirs.shape, &lane_value(&trial->lanes, CLEAN, value)->shape);
    if (status == STATUS_OK)
        status = adopt(trial, dumped, &theirs);
    standard_release(&standard);
    tensor_release(&theirs);
    return status;
}

static Status walk(Trial *trial)
{
    Lanes *lanes = &trial->lanes;
    const Graph *graph = lanes->graph;
    TRY_ALLOCATE(trial->history,
                 pool_allocate(&lanes->pool, (size_t)graph->value_count, sizeof(unsigned)));
    for (int value = 0; value < graph->value_count; value++)
        if (lanes->fed[value] || graph->values[value].producer == NO_NODE)
            TRY(visit(trial, NULL, value));

    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        if (!lanes->needed[n])
            continue;
        TRY(run_node(trial, node));
        for (int i = 0; i < node->output_count; i++)
            if (lanes_make(lanes, node->outputs[i]))
                TRY(visit(trial, node, node->outputs[i]));
        lanes_retire(lanes, n);
    }
    return STATUS_OK;
}

Status judge(karat_diff *diff, const Arithmetic *arithmetic)
{
    forget_fault(diff);
    diff->ties = (Ties){0};
    Trial trial = {.diff = diff, .arithmetic = arithmetic};
    Status status = lanes_create(&trial.lanes, LANE_COUNT, &diff->subject, diff->dump.has_value);
    if (status == STATUS_OK)
        status = walk(&trial);
    lanes_release(&trial.lanes);
    return status;
}
