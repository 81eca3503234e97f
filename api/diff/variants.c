/* Runs a segment again with the mistakes that runtimes are known to make. One that gives their
 * tensor names the cause, and often the node. No honest rounding is undone by a mistake, so this
 * also shows faults that are too small to stand out from the noise. */
#include <math.h>

#include "api/diff/diff.h"
#include "api/diff/mistakes.h"
#include "api/diff/sampling.h"

enum {
    NODE_BUDGET = 1000, /* runs of single nodes; a long segment still gets FEWEST_TRIALS */
    FEWEST_TRIALS = 8,
    FEWEST_ELEMENTS = 64, /* that can show a mistake under the noise */
    ALL_NODES = -2
};

/* By which a mistake must shrink the error: one under the noise, and one over it. */
#define SUBTLE_GAIN 2.5
#define GROSS_GAIN 10.0

typedef struct {
    karat_diff *diff;
    const Dumped *dumped;
    const Tensor *theirs;
    const Standard *standard;
    bool is_subtle;  /* no element is over the limit */
    double baseline; /* the RMS error with no mistake; NaN until it is needed */
    int trials_left;
    bool found;

    /* The mistake on trial: an input with other values, or a variant in one node or in all. */
    int input;
    Tensor changed;
    const NodeVariant *variant;
    int node;
    Pool pool;
} Search;

static int slot_of(const NodeVariant *variant, const Node *node)
{
    return variant->slot == OFFSETS ? deformable_offsets(node) : variant->slot;
}

static bool is_quantizer(const Node *node)
{
    return node_is(node, "QuantizeLinear") || node_is(node, "DequantizeLinear");
}

/* Changes `node`, a copy, if the variant is of that kind. Constants only have their scales tried.
 */
static Status try_on(Search *search, const NodeVariant *variant, Node *node, bool *applies)
{
    *applies = false;
    if (!(variant->operators ? is_listed(variant->operators, node->op->name)
                             : is_deformable(node)) ||
        !(is_quantizer(node) || varies(search->diff, node->outputs[0])))
        return STATUS_OK;
    if (variant->change)
        return variant->change(variant, node, &search->pool, applies);
    int slot = slot_of(variant, node);
    if (slot >= node->input_count || node->inputs[slot] == NO_VALUE)
        return STATUS_OK;
    const Tensor *form = &search->diff->forms[node->inputs[slot]];
    bool is_pointwise = node_is(node, "Conv") && form->shape.dims[form->shape.rank - 1] == 1;
    *applies = tensor_count(form) >= variant->fewest_elements && !is_pointwise;
    return STATUS_OK;
}

/* A QuantizeLinear shares its scale with the DequantizeLinear after it. */
static bool is_chosen(const Search *search, int index)
{
    const Graph *graph = search->diff->subject.graph;
    if (search->node == ALL_NODES || search->node == index)
        return true;
    const Node *chosen = &graph->nodes[search->node];
    return search->variant->alter && node_is(chosen, "DequantizeLinear") &&
           graph->values[chosen->inputs[0]].producer == index;
}

static Status alter_input(const NodeVariant *variant, Tensor *input)
{
    Tensor wide, changed = {0};
    TRY(widen(input, &wide));
    Status status = widen(input, &changed);
    Tensor result;
    if (status == STATUS_OK) {
        variant->alter(variant, &wide, &changed);
        status = tensor_convert(&changed, input->type, &result);
    }
    if (status == STATUS_OK) {
        result.identity = input->identity;
        tensor_release(input);
        *input = result;
    }
    tensor_release(&wide);
    tensor_release(&changed);
    return status;
}

static Status tamper(void *context, int index, Node *node, Tensor *inputs)
{
    Search *search = context;
    for (int i = 0; search->changed.type && i < node_reads(node); i++)
        if (node->inputs[i] == search->input)
            replace_tensor(&inputs[i], &search->changed);
    if (!search->variant || !is_chosen(search, index))
        return STATUS_OK;
    Node copy = *node;
    bool applies;
    TRY(try_on(search, search->variant, &copy, &applies));
    if (!applies)
        return STATUS_OK;
    if (search->variant->alter)
        return alter_input(search->variant, &inputs[slot_of(search->variant, node)]);

    Tensor *loaded;
    TRY_ALLOCATE(loaded,
                 pool_copy(&search->pool, inputs, (size_t)node_reads(node), sizeof *inputs));
    for (int i = 0; i < node_reads(node); i++) { /* the copy may read others, or fewer */
        inputs[i] = (Tensor){0};
        for (int j = 0; i < node_reads(&copy) && !inputs[i].type && j < node_reads(node); j++)
            if (node->inputs[j] == copy.inputs[i])
                inputs[i] = tensor_share(&loaded[j]);
    }
    for (int i = 0; i < node_reads(node); i++)
        tensor_release(&loaded[i]);
    *node = copy;
    return STATUS_OK;
}

typedef struct {
    double error; /* RMS; infinite if the segment cannot run so, or gives another shape */
    bool passes;
} Outcome;

static Status measure(const Search *search, Tensor *result, Outcome *outcome)
{
    TRY(zero_masked(search->dumped, result));
    Tensor theirs = tensor_share(search->theirs);
    double changed;
    if (search->dumped->folded) {
        tensor_release(&theirs);
        TRY(fit_channels(search->theirs, result, 1, &theirs, &changed));
    }
    Distance distance = distance_between(&theirs, result);
    Standard standard = *search->standard;
    standard.expected = *result;
    outcome->error = distance.spoiled ? INFINITY : distance.rms;
    outcome->passes =
        search->dumped->misshapen
            ? !distance.spoiled && distance.relative < 0.01
            : !search->is_subtle &&
                  !score_against(&standard, &theirs, search->diff->report.limit).over_limit;
    tensor_release(&theirs);
    return STATUS_OK;
}

/* Under the noise, only a replay of their rounding can leave much less than they differ by. */
static Status run_segment(Search *search, Outcome *outcome)
{
    int arithmetic = search->dumped->explanation.arithmetic;
    bool rounds = search->is_subtle && (is_half(arithmetic) || arithmetic == AS_TF32);
    Manner manner = {rounds ? MANNER_ROUNDED : MANNER_EXACT, arithmetic,
                     .habits = search->dumped->explanation.habits, .tamper = tamper,
                     .context = search};
    *outcome = (Outcome){INFINITY, false};
    Tensor made, result = {0};
    Status status = replay(&search->diff->stage, &manner, search->dumped->value, &made);
    if (status != STATUS_OK)
        return is_refusal(status) ? STATUS_OK : status;
    if (type_in(made.type, TYPES_TENSOR) && shape_equal(&made.shape, &search->theirs->shape))
        status = widen(&made, &result);
    if (result.type)
        status = measure(search, &result, outcome);
    tensor_release(&made);
    tensor_release(&result);
    return status;
}

static Status find_baseline(Search *search)
{
    Search plain = *search;
    plain.variant = NULL;
    plain.changed = (Tensor){0};
    Outcome outcome;
    TRY(run_segment(&plain, &outcome));
    search->baseline = outcome.error;
    if (!search->dumped->misshapen)
        search->baseline =
            fmin(outcome.error, distance_between(search->theirs, &search->standard->expected).rms);

    /* A replay that repeats their tensor leaves nothing to explain. */
    if (search->is_subtle &&
        search->baseline * SUBTLE_GAIN * 4 < root_mean_square(&search->standard->band))
        search->trials_left = 0;
    search->found = search->diff->has_tolerance && outcome.passes;
    return STATUS_OK;
}

static Status run_trial(Search *search)
{
    if (isnan(search->baseline))
        TRY(find_baseline(search));
    if (search->trials_left-- <= 0)
        return STATUS_OK;
    Outcome outcome;
    TRY(run_segment(search, &outcome));
    search->found =
        outcome.passes ||
        (!search->dumped->misshapen &&
         outcome.error * (search->is_subtle ? SUBTLE_GAIN : GROSS_GAIN) < search->baseline);
    return STATUS_OK;
}

static bool goes_on(const Search *search)
{
    return !search->found && search->trials_left > 0;
}

/* The first node of the segment that reads `value`, and makes more than a constant of it. */
static const Node *first_user(const karat_diff *diff, int value)
{
    for (int i = 0; i < diff->segment.count; i++) {
        const Node *node = &diff->subject.graph->nodes[diff->segment.nodes[i]];
        for (int slot = 0; slot < node_reads(node); slot++) {
            if (node->inputs[slot] != value)
                continue;
            if (varies(diff, node->outputs[0]))
                return node;
            value = node->outputs[0];
            break;
        }
    }
    return NULL;
}

static Status vary_input(Search *search, int value, Mistake *mistake)
{
    karat_diff *diff = search->diff;
    const Tensor *given = &diff->stage.marks[value].tensor;
    search->input = value;
    for (const InputVariant *variant = input_variants; goes_on(search) && variant->change;
         variant++) {
        TRY(variant->change(given, &search->changed));
        Status status = search->changed.type ? run_trial(search) : STATUS_OK;
        tensor_release(&search->changed);
        TRY(status);
        if (!search->found)
            continue;
        mistake->node = first_user(diff, value);
        TRY_ALLOCATE(mistake->description,
                     pool_format(&diff->pool, "their result is what \"%s\" gives with %s",
                                 shorten(diff->subject.graph->values[value].name).text,
                                 variant->description));
    }
    return STATUS_OK;
}

/* Counts the segment's nodes that the variant applies to, and tries it in each if `singly`. */
static Status visit_nodes(Search *search, bool singly, int *count, int *last)
{
    const Segment *segment = &search->diff->segment;
    *count = 0;
    for (int i = 0; i < segment->count && goes_on(search); i++) {
        Node node = search->diff->subject.graph->nodes[segment->nodes[i]];
        bool applies;
        TRY(try_on(search, search->variant, &node, &applies));
        if (!applies)
            continue;
        ++*count;
        search->node = *last = segment->nodes[i];
        if (singly && !(node_is(&node, "QuantizeLinear") && i + 1 < segment->count &&
                        is_quantizer(&search->diff->subject.graph->nodes[segment->nodes[i + 1]])))
            TRY(run_trial(search));
    }
    return STATUS_OK;
}

static Status blame(Search *search, int index, Mistake *mistake)
{
    karat_diff *diff = search->diff;
    const Graph *graph = diff->subject.graph;
    const Node *node = &graph->nodes[index];
    if (search->node == ALL_NODES) {
        TRY_ALLOCATE(mistake->description,
                     pool_format(&diff->pool,
                                 "their result is what the segment gives with %s, in every %s",
                                 search->variant->description, node->op_type));
        return STATUS_OK;
    }
    const Node *user = varies(diff, node->outputs[0]) ? NULL : first_user(diff, node->outputs[0]);
    mistake->node = user ? user : node;
    TRY_ALLOCATE(mistake->description,
                 pool_format(&diff->pool, "their result is what \"%s\" (%s) gives with %s",
                             shorten(node_label(graph, mistake->node)).text, mistake->node->op_type,
                             search->variant->description));
    return STATUS_OK;
}

/* A runtime's mistake is usually in every node of a kind, so that comes first. Two nodes may be
 * one pair of quantisers, which is better named by itself. */
static Status vary_nodes(Search *search, Mistake *mistake)
{
    int count, last = NO_NODE;
    for (int pass = 0; pass < 2; pass++) {
        for (search->variant = node_variants; search->variant->description; search->variant++) {
            TRY(visit_nodes(search, false, &count, &last));
            bool is_lone = count == 1 || (count == 2 && is_chosen(search, last - 1));
            if (count && pass == 0) {
                search->node = is_lone ? last : ALL_NODES;
                TRY(run_trial(search));
            } else if (count && !is_lone) {
                TRY(visit_nodes(search, true, &count, &last));
            }
            if (search->found)
                return blame(search, last, mistake);
        }
    }
    return STATUS_OK;
}

static Status search_all(Search *search, Mistake *mistake)
{
    karat_diff *diff = search->diff;
    Segment *segment = &diff->segment;
    segment_find(segment, diff, search->dumped->value, false);
    if (segment->count == 0 ||
        (search->is_subtle && tensor_count(search->theirs) < FEWEST_ELEMENTS))
        return STATUS_OK;
    search->trials_left = (int)max_int(FEWEST_TRIALS, NODE_BUDGET / (segment->count + 1));
    segment_find(segment, diff, search->dumped->value, true);

    /* With a plain threshold the error may come from further back, and then nothing is wrong here.
     */
    if (diff->has_tolerance)
        TRY(find_baseline(search));
    if (search->found) {
        mistake->description =
            "the segment itself is right: this error has built up in earlier layers";
        return STATUS_OK;
    }
    for (int i = 0; i < segment->input_count && !search->is_subtle; i++) {
        const Tensor *given = &diff->stage.marks[segment->inputs[i]].tensor;
        if (type_in(given->type, TYPES_TENSOR) && !given->identity)
            TRY(vary_input(search, segment->inputs[i], mistake));
    }
    return search->found ? STATUS_OK : vary_nodes(search, mistake);
}

Status find_mistake(karat_diff *diff, const Dumped *dumped, const Tensor *theirs,
                    const Standard *standard, Mistake *mistake)
{
    *mistake = (Mistake){0};
    Search search = {diff,
                     dumped,
                     theirs,
                     standard,
                     .is_subtle = !dumped->misshapen &&
                                  (dumped->explanation.convicted || !dumped->info.over_limit),
                     .baseline = NAN};
    Status status = search_all(&search, mistake);
    pool_free(&search.pool);
    return status;
}
