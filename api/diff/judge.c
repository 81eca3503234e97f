/* Judges each dumped tensor by its local error: against its segment in float64, fed with their
 * tensors, so that no error is counted twice. */
#include "api/diff/judge.h"

#include <math.h>

#include "api/diff/choices.h"
#include "api/diff/sampling.h"
#include "core/identity.h"

enum { LAYERS_IN_A_BLOCK = 3 }; /* engines fuse as many, so no dump could cut them apart */

/* Within the noise, but by this much more than rounding gives as a rule: worth a second look. */
#define SUSPICIOUS_EXCESS 1.3

typedef struct {
    karat_diff *diff;
    Evidence evidence;
    History *history;         /* for each value, as its readers see it */
    unsigned seen_at_failure; /* at the first one */
    bool has_failed;
} Trial;

/* ---- Their tensors in the place of ours */

/* A constant keeps its type, and stays a constant. */
static Status make_stand_in(const Tensor *ours, Dumped *dumped)
{
    const Tensor *theirs = &dumped->tensor;
    bool any_float =
        type_in(ours->type, TYPES_FLOAT) && type_in(theirs->type, TYPES_FLOAT) && !ours->identity;
    tensor_release(&dumped->stand_in);
    TRY(any_float || theirs->type == ours->type
            ? tensor_keep(theirs, &dumped->stand_in)
            : tensor_convert(theirs, ours->type, &dumped->stand_in));
    dumped->stand_in.identity =
        ours->identity ? identity_of_bytes(&ours->identity, sizeof ours->identity) : 0;
    return STATUS_OK;
}

/* An input of the model is first judged against the one that we were given. */
static void adopt(karat_diff *diff, const Dumped *dumped)
{
    Mark *mark = &diff->stage.marks[dumped->value];
    tensor_release(&mark->wide);
    mark->tensor = dumped->folded ? (Tensor){0} : dumped->stand_in;
    mark->on_grid = dumped->grid.count > 0;
    bool is_real = type_in(dumped->stand_in.type, TYPES_FLOAT) && !dumped->folded;
    mark->stored = is_real ? storage_noise(dumped->tensor.type, dumped->digits) : (Noise){0};
}

static const Tensor *start_of(const karat_diff *diff, int value)
{
    const Binding *feed = subject_find_feed(&diff->subject, value);
    const Value *own = &diff->subject.graph->values[value];
    return feed ? &feed->tensor : own->producer == NO_NODE ? &own->constant : NULL;
}

Status set_stage(karat_diff *diff)
{
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        Dumped *dumped = diff->matched[i];
        TRY(make_stand_in(&diff->forms[dumped->value], dumped));
        const Tensor *start = start_of(diff, dumped->value);
        if (!start || shape_equal(&start->shape, &dumped->tensor.shape))
            adopt(diff, dumped);
        diff->stage.marks[dumped->value].wanted = !start;
    }
    stage_rewind(&diff->stage);
    return STATUS_OK;
}

/* ---- Histories */

static History history_after(const Trial *trial, const Node *node)
{
    const karat_diff *diff = trial->diff;
    History history = {0};
    int real_inputs = 0;
    for (int i = 0; i < node_reads(node); i++) {
        if (node->inputs[i] == NO_VALUE)
            continue;
        History own = trial->history[node->inputs[i]];
        history.flags |= own.flags | (own.flags & NOISY && is_factor(node, i) ? BLURRED : 0);
        if (own.product && history.product && own.product != history.product)
            history.flags |= SEVERAL;
        history.product = own.product ? own.product : history.product;
        history.nodes = (int)max_int(history.nodes, own.nodes);
        history.layers = (int)max_int(history.layers, own.layers);
        real_inputs += type_in(diff->forms[node->inputs[i]].type, TYPES_FLOAT);
    }
    Role role = role_of(node);
    bool varying = false;
    for (int i = 0; i < node->output_count; i++)
        varying = varying || varies(diff, node->outputs[i]);
    if (node->op->flags & OP_READS_SHAPE)
        return (History){.flags = history.flags & SPOILED};
    if (role == ROLE_QUANTIZE || role == ROLE_REQUANTIZE || node_is(node, "DequantizeLinear"))
        history.flags |= QUANTIZED | (role == ROLE_QUANTIZE ? NOISY : 0);
    if (!varying)
        return history;

    if (role == ROLE_DECISION && (real_inputs > 1 || (real_inputs == 1 && history.flags & NOISY)))
        history.flags |= DECIDED;
    if (role != ROLE_COPY && role != ROLE_DECISION) {
        history.flags |= NOISY;
        history.nodes++;
    }
    if (role == ROLE_PRODUCT || node->op->flags & OP_PRODUCT ||
        is_listed(" QLinearConv QLinearMatMul QGemm ", node->op->name)) {
        history.flags |= history.layers++ ? SEVERAL : 0;
        history.product = node;
    }
    history.flags |= (node->op->flags & OP_RANDOM ? DRAWN : 0) |
                     (role == ROLE_PRODUCT || role == ROLE_SUM ? SUMMED : 0) |
                     (is_deformable(node) ? SAMPLED | BLURRED : 0) |
                     (node_is(node, "GridSample") ? SAMPLED : 0);
    return history;
}

/* What a dumped tensor passes on. A product that reads a DequantizeLinear is a quantised layer. */
static History history_of_dumped(const Dumped *dumped, const Node *node)
{
    bool is_rounded = dumped->digits || type_in(dumped->tensor.type,
                                                TYPE_BIT(TYPE_FLOAT16) | TYPE_BIT(TYPE_BFLOAT16));
    bool is_stored =
        is_rounded && !dumped->stand_in.identity && type_in(dumped->stand_in.type, TYPES_FLOAT);
    return (History){(dumped->overflows || dumped->misshapen ? SPOILED : 0) |
                         (is_stored ? NOISY : 0) |
                         (node && node_is(node, "DequantizeLinear") ? QUANTIZED : 0),
                     0, 0, NULL};
}

/* ---- One tensor */

static void sentence(const Case *own, const Finding *finding)
{
    Dumped *dumped = own->dumped;
    karat_diff_tensor_info *info = &dumped->info;
    const Assessment *assessment = &finding->assessment;
    int arithmetic = finding->explanation.arithmetic;
    unsigned flags = own->history.flags;
    record_figures(dumped, &own->exact, assessment);
    info->precision = arithmetics[arithmetic].name;
    info->clipped = finding->clipped;
    info->resolution =
        info->noise * (is_coarse(arithmetic) ? 2 * KARAT_DIFF_DRIFT_LIMIT : KARAT_DIFF_LIMIT);

    if (!own->history.layers) /* as of a Sigmoid whose values are all but zero */
        info->resolution = fmin(info->resolution, 1);

    Doubt doubt = DOUBT_NONE;
    if (finding->passes) {
        int layers = own->history.layers;
        bool is_coarse_pass =
            (layers > LAYERS_IN_A_BLOCK && info->resolution > COARSEST_RESOLUTION) ||
            (layers > 1 && info->resolution > 5 * COARSEST_RESOLUTION);
        if (info->local_error != 0 && (finding->unsteady || is_coarse_pass))
            doubt = finding->unsteady ? DOUBT_TIPPED : DOUBT_COARSE;
    } else if (dumped->overflows || finding->explanation.convicted) {
        doubt = DOUBT_NONE;
    } else if (flags & DRAWN) {
        doubt = DOUBT_RANDOM;
    } else if (finding->unsteady || (flags & DECIDED && info->over_limit <= 1 + info->count / 10)) {
        doubt = DOUBT_TIPPED;
    } else if (is_coarse(arithmetic) && own->history.layers > LAYERS_IN_A_BLOCK &&
               info->score < 4 * KARAT_DIFF_LIMIT && info->drift <= 1.5 * KARAT_DIFF_DRIFT_LIMIT &&
               info->over_limit <= 1 + info->count / 1000) {
        doubt = DOUBT_COARSE; /* over many layers, rounding has rare large effects */
    } else if (is_npu(arithmetic) && own->history.nodes > 1 &&
               info->drift <= KARAT_DIFF_DRIFT_LIMIT && info->over_limit <= info->count / 100) {
        doubt = DOUBT_CLIPPED;
    }
    dumped->explanation = finding->explanation;
    dumped->explanation.doubt = doubt;
    if (doubt)
        info->verdict = KARAT_VERDICT_UNDECIDED;
    else if (!finding->passes)
        record_bug(own->diff, dumped, &own->theirs, &finding->standard,
                   assessment->score.worst_index);
}

/* A coarse arithmetic has room for small mistakes. Those are tried where the error is more than
 * usual, where weights are quantised or coordinates rounded, and where that costs next to nothing.
 */
static bool is_suspicious(const Case *own, const Finding *finding)
{
    const History *history = &own->history;
    const Explanation *explanation = &finding->explanation;
    if (finding->passes && explanation->arithmetic == AS_F32 && history->nodes == 1 &&
        finding->standard.band.type &&
        is_listed(" LayerNormalization RMSNormalization ", own->node->op->name))
        return excess_of(finding) > 2; /* its epsilon may be a few last bits of the variance */
    if (!finding->passes || !finding->standard.band.type || !is_coarse(explanation->arithmetic) ||
        explanation->replayed || history->layers > 2 || history->flags & (DRAWN | DECIDED))
        return false;
    return excess_of(finding) > (history->flags & QUANTIZED ? 0.7 : 1) * SUSPICIOUS_EXCESS ||
           (is_half(explanation->arithmetic) && history->nodes == 1 && !history->layers) ||
           (explanation->habits && history->flags & SAMPLED);
}

/* Whether an arithmetic that was ruled out would explain it. */
static Status find_coarser(const Case *own, Explanation *explanation)
{
    Evidence free = {NOT_GIVEN, own->evidence->seen, own->evidence->mode};
    Case unbound = *own;
    unbound.evidence = &free;
    Finding finding;
    Status status = explain(&unbound, &finding);
    explanation->coarser = finding.passes ? finding.explanation.arithmetic : 0;
    standard_release(&finding.standard);
    return status;
}

static Status explain_and_sentence(const Case *own)
{
    Finding finding;
    Status status = explain(own, &finding);
    if (status == STATUS_OK && !finding.passes && !own->diff->first.dumped &&
        own->diff->precision != NOT_GIVEN)
        status = find_coarser(own, &finding.explanation);
    if (status == STATUS_OK && is_suspicious(own, &finding)) {
        Mistake mistake;
        own->dumped->explanation = finding.explanation;
        own->dumped->explanation.convicted = true;
        status = find_mistake(own->diff, own->dumped, &own->theirs, &finding.standard, &mistake);
        finding.explanation.convicted = status == STATUS_OK && mistake.description;
        finding.passes = !finding.explanation.convicted;
    }
    if (status == STATUS_OK)
        sentence(own, &finding);
    standard_release(&finding.standard);
    return status;
}

/* A shape that follows a step function may differ by rounding alone. */
static Status sentence_misshapen(const Case *own)
{
    Dumped *dumped = own->dumped;
    record_figures(dumped, &own->exact, NULL);
    if (own->history.flags & (DECIDED | DRAWN) && !dumped->overflows) {
        dumped->info.verdict = KARAT_VERDICT_UNDECIDED;
        dumped->explanation.doubt = own->history.flags & DRAWN ? DOUBT_RANDOM : DOUBT_TIPPED;
        return STATUS_OK;
    }
    Standard standard = {.expected = own->exact};
    TRY(tensor_create(&standard.band, TYPE_FLOAT64, &own->exact.shape));
    for (int64_t i = 0, count = tensor_count(&own->exact); i < count; i++)
        reals(&standard.band)[i] = 0;
    record_bug(own->diff, dumped, &own->theirs, &standard, 0);
    tensor_release(&standard.band);
    return STATUS_OK;
}

/* The survey had only the drifted values to go by. */
static Status refit(Case *own)
{
    Dumped *dumped = own->dumped;
    Tensor fitted;
    double changed;
    if (dumped->folded) {
        TRY(fit_channels(&own->theirs, &own->exact, 1, &fitted, &changed));
    } else if (dumped->integers.type) {
        TRY(widen(&dumped->integers, &fitted));
    } else {
        return STATUS_OK;
    }
    tensor_release(&own->theirs);
    own->theirs = fitted;
    if (dumped->folded)
        return STATUS_OK;
    TRY(fit_integers(&own->theirs, &own->exact, &own->diff->pool, &dumped->grid));
    convert_elements(TYPE_FLOAT32, dumped->tensor.data, TYPE_FLOAT64, own->theirs.data,
                     tensor_count(&own->theirs));
    tensor_release(&own->diff->stage.marks[dumped->value].wide);
    return STATUS_OK;
}

static Status allow_for_integers(Case *own)
{
    karat_diff *diff = own->diff;
    Role role = own->node ? role_of(own->node) : ROLE_COPY;
    if (own->is_real || !type_in(diff->forms[own->dumped->value].type, TYPES_INTEGER))
        return STATUS_OK;
    if (role == ROLE_REQUANTIZE)
        own->slack = requantization_slack(&own->theirs, &own->exact);
    if (role == ROLE_DECISION)
        return accept_equal_choices(&diff->stage, own->node, &own->theirs, &own->exact);
    if (role != ROLE_QUANTIZE)
        return STATUS_OK;
    own->slack = 0.5;
    own->is_real = true;
    return own->history.nodes == 1
               ? count_ties(&diff->stage, own->node, &own->exact, &own->theirs, &diff->ties)
               : STATUS_OK;
}

static Status hear(Case *own)
{
    karat_diff *diff = own->diff;
    Dumped *dumped = own->dumped;
    const Tensor *start = start_of(diff, dumped->value);
    Mark *mark = &diff->stage.marks[dumped->value];
    TRY(widen(&dumped->tensor, &own->theirs));
    if (!start && !dumped->folded && !dumped->integers.type && !mark->wide.type &&
        type_in(mark->tensor.type, TYPES_FLOAT) && !mark->tensor.identity &&
        diff->stage.first_reader[dumped->value] < diff->stage.first_reader[dumped->value + 1])
        mark->wide = tensor_share(&own->theirs); /* which spares its readers the work */
    TRY(zero_masked(dumped, &own->theirs));

    if (start) {
        TRY(widen(start, &own->exact));
        TRY(zero_masked(dumped, &own->exact));
    } else if (!(own->history.flags & SPOILED)) {
        Tensor exact;
        TRY(replay_case(own, &(Manner){.kind = MANNER_EXACT}, &exact));
        own->exact = exact;
    }
    if (!own->exact.type) {
        dumped->misshapen = !shape_equal(&own->theirs.shape, &diff->forms[dumped->value].shape);
        return STATUS_OK;
    }
    if (!shape_equal(&own->theirs.shape, &own->exact.shape))
        return sentence_misshapen(own);
    TRY(refit(own));
    TRY(allow_for_integers(own));
    return explain_and_sentence(own);
}

/* `node` is NULL for a value that the run starts from. In a second sweep only bugs are heard. */
static Status visit(Trial *trial, const Node *node, int value, bool again)
{
    Dumped *dumped = trial->diff->dump.of_value[value];
    if (!dumped)
        return STATUS_OK;
    Case own = {trial->diff,
                &trial->evidence,
                dumped,
                node,
                trial->history[value],
                .is_real = type_in(trial->diff->forms[value].type, TYPES_FLOAT)};
    Status status = STATUS_OK;
    if (!again || dumped->info.verdict == KARAT_VERDICT_BUG) {
        karat_diff_tensor_info *info = &dumped->info;
        dumped->has_product = own.history.layers > 0;
        dumped->computes = own.history.nodes > 0;
        dumped->explanation = (Explanation){.arithmetic = AS_F32};
        info->verdict = KARAT_VERDICT_SKIPPED;
        info->score = info->local_error = info->noise = info->resolution = info->drift = NAN;
        info->precision = "";
        status = hear(&own);
    }
    tensor_release(&own.theirs);
    tensor_release(&own.exact);
    if (dumped->info.verdict == KARAT_VERDICT_BUG && !trial->has_failed) {
        trial->has_failed = true;
        trial->seen_at_failure = trial->evidence.seen;
    }
    if (!dumped->folded)
        trial->history[value] = history_of_dumped(dumped, node);
    return status;
}

static Status sweep(Trial *trial, bool again)
{
    karat_diff *diff = trial->diff;
    const Graph *graph = diff->subject.graph;
    forget_faults(diff);
    TRY(set_stage(diff));
    for (int value = 0; value < graph->value_count; value++) {
        trial->history[value] = (History){0};
        if (diff->dump.has_value[value] && start_of(diff, value))
            TRY(visit(trial, NULL, value, again));
    }
    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        if (diff->stage.horizon[n] == NO_NODE)
            continue;
        tell_progress(&diff->progress, "judging", n, graph->node_count);
        stage_advance(&diff->stage, n);
        History history = history_after(trial, node);
        for (int i = 0; i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value == NO_VALUE || start_of(diff, value))
                continue;
            trial->history[value] = history;
            TRY(visit(trial, node, value, again));
        }
    }
    return STATUS_OK;
}

Status judge(karat_diff *diff, int precision, unsigned presumed)
{
    Trial trial = {diff, {precision, presumed, ROUND_AWAY}, .has_failed = false};
    TRY_ALLOCATE(trial.history,
                 memory_allocate((size_t)diff->subject.graph->value_count, sizeof(History)));
    diff->ties = (Ties){0};
    Status status = sweep(&trial, false);

    /* A later tensor may have shown the arithmetic that explains an earlier one. */
    Ties ties = diff->ties;
    if (status == STATUS_OK && trial.has_failed && trial.evidence.seen != trial.seen_at_failure)
        status = sweep(&trial, true);
    diff->ties = ties;
    memory_free(trial.history);
    return status;
}
