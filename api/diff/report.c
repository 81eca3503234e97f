/* Fills in what callers read: names, the faults with their hints, and what to dump next. */
#include <math.h>
#include <stdlib.h>

#include "api/diff/diff.h"
#include "api/diff/overflow.h"

enum {
    SHOWN_NODES = 8,      /* of a segment, by name */
    CUTS_PER_SEGMENT = 7, /* tensors to dump next, which make it eight */
    MOST_DUMP_NEXT = 24
};

/* Tensors that cut a segment into even parts. Those that a fused engine still has come first. */
static Status suggest_cuts(karat_diff *diff, const Segment *segment)
{
    const Graph *graph = diff->subject.graph;
    int candidates = segment->count - 1, cuts = (int)min_int(candidates, CUTS_PER_SEGMENT);
    for (int cut = 0; cut < cuts && diff->dump_next.count < MOST_DUMP_NEXT; cut++) {
        int begin = cut * candidates / cuts, end = (cut + 1) * candidates / cuts, best = end - 1;
        for (int i = begin; i < end; i++)
            if (role_of(&graph->nodes[segment->nodes[i + 1]]) == ROLE_PRODUCT)
                best = i;
        int value = graph->nodes[segment->nodes[best]].outputs[0];
        if (value == NO_VALUE || diff->suggested[value] || diff->dump.has_value[value])
            continue;
        diff->suggested[value] = true;
        TRY(lines_add(&diff->dump_next, &diff->pool, "%s", graph->values[value].name));
    }
    return STATUS_OK;
}

static Status describe_tensor(karat_diff *diff, Dumped *dumped, Segment *segment)
{
    const Graph *graph = diff->subject.graph;
    const Value *value = &graph->values[dumped->value];
    const Node *node = value->producer == NO_NODE ? NULL : &graph->nodes[value->producer];
    karat_diff_tensor_info *info = &dumped->info;
    info->name = value->name;
    info->their_name = dumped->name;
    info->node = node ? node_label(graph, node) : "";
    info->op = node ? node->op_type : "";
    TRY_ALLOCATE(info->shape, pool_format(&diff->pool, "%s",
                                          shape_text(&diff->forms[dumped->value].shape).text));

    segment_find(segment, diff, dumped->value, false);
    info->segment_nodes = segment->count;
    bool in_doubt = diff->first.dumped ? dumped == diff->first.dumped
                                       : info->verdict == KARAT_VERDICT_UNDECIDED;
    return in_doubt ? suggest_cuts(diff, segment) : STATUS_OK;
}

static Status name_segment(karat_diff *diff, const Segment *segment, const char **names)
{
    const Graph *graph = diff->subject.graph;
    Text text = {.pool = &diff->pool};
    for (int i = 0; i < segment->count; i++) {
        int hidden = segment->count - SHOWN_NODES;
        if (i == SHOWN_NODES / 2 && hidden > 1) {
            text_add(&text, " > (%d more)", hidden);
            i += hidden;
        }
        const Node *node = &graph->nodes[segment->nodes[i]];
        text_add(&text, "%s%s", i ? " > " : "",
                 shorten(*node->name ? node->name : node->op_type).text);
    }
    for (int i = 0, told = 0; segment->count && i < segment->input_count && told < SHOWN_NODES; i++)
        if (varies(diff, segment->inputs[i]))
            text_add(&text, "%s\"%s\"", told++ ? ", " : ", from ",
                     shorten(graph->values[segment->inputs[i]].name).text);
    return text_finish(&text, names);
}

static Status describe_worst(karat_diff *diff, Fault *fault)
{
    karat_diff_fault *told = &fault->told;
    const Shape *shape = &fault->theirs.shape;
    Text text = {.pool = &diff->pool};
    text_add(&text, "[");
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t position =
            fault->worst_index / shape_product(shape, axis + 1, shape->rank) % shape->dims[axis];
        text_add(&text, "%s%lld", axis ? "," : "", (long long)position);
    }
    text_add(&text, "]");
    TRY(text_finish(&text, &told->worst_at));
    told->worst_theirs = reals(&fault->theirs)[fault->worst_index];
    told->worst_expected = reals(&fault->standard.expected)[fault->worst_index];

    TRY(tensor_create(&fault->scores, TYPE_FLOAT32, shape));
    for (int64_t i = 0, count = tensor_count(&fault->scores); i < count; i++)
        ((float *)fault->scores.data)[i] =
            (float)element_score(&fault->standard, &fault->theirs, i);
    told->scores = as_handle(&fault->scores);
    return STATUS_OK;
}

typedef struct {
    Overflow first;
    int node;
} Watch;

static Status watch_for_overflow(void *context, int index, Node *node, Tensor *inputs)
{
    Watch *watch = context;
    if (!watch->first.place)
        *watch = (Watch){find_hidden_overflow(node, inputs), index};
    return STATUS_OK;
}

/* A weight, or the squares inside a norm, may overflow where no tensor does. */
static Status find_overflow_inside(karat_diff *diff, Fault *fault)
{
    Watch watch = {0};
    Manner manner = {.tamper = watch_for_overflow, .context = &watch};
    Tensor result;
    Status status = replay(&diff->stage, &manner, fault->dumped->value, &result);
    if (status != STATUS_OK)
        return is_refusal(status) ? STATUS_OK : status;
    tensor_release(&result);
    if (!watch.first.place)
        return STATUS_OK;
    const Node *node = &diff->subject.graph->nodes[watch.node];
    fault->told.node = node_label(diff->subject.graph, node);
    fault->told.op = node->op_type;
    return add_cause(diff, fault,
                     pool_format(&diff->pool,
                                 "overflow inside the %s: %s reaches %.3g, and f16 ends "
                                 "at 65504, so keep it in float32",
                                 is_norm(node) ? "norm" : "node", watch.first.place,
                                 watch.first.size));
}

static Status find_cause(karat_diff *diff, Fault *fault)
{
    const Dumped *dumped = fault->dumped;
    const Explanation *explanation = &dumped->explanation;
    TRY(describe_pattern(diff, fault));
    if (explanation->biased)
        TRY(lines_add(&fault->hints, &diff->pool,
                      "the error is no larger than tf32's, but it is not what rounding makes"));
    if (explanation->coarser)
        return add_cause(diff, fault,
                         pool_format(&diff->pool,
                                     "it is the rounding of %s, which is coarser than the %s that "
                                     "was given",
                                     arithmetics[explanation->coarser].name,
                                     diff->report.precision));
    Mistake mistake;
    stage_rewind(&diff->stage);
    TRY(find_mistake(diff, dumped, &fault->theirs, &fault->standard, &mistake));
    if (mistake.node) {
        fault->told.node = node_label(diff->subject.graph, mistake.node);
        fault->told.op = mistake.node->op_type;
    }
    if (mistake.description)
        return add_cause(diff, fault, mistake.description);
    bool is_gross = dumped->overflows || dumped->info.local_error > 0.01;
    if (is_gross &&
        (dumped->held != AS_F32 || dumped->overflows || dumped->explanation.arithmetic == AS_F16))
        TRY(find_overflow_inside(diff, fault));
    return *fault->told.cause ? STATUS_OK : find_repair(diff, fault);
}

static Status describe_fault(karat_diff *diff, Fault *fault)
{
    const Dumped *dumped = fault->dumped;
    karat_diff_fault *told = &fault->told;
    *told = (karat_diff_fault){.tensor = &dumped->info,
                               .node = dumped->info.node,
                               .op = dumped->info.op,
                               .worst_at = "",
                               .worst_theirs = NAN,
                               .worst_expected = NAN,
                               .cause = ""};
    segment_find(&diff->segment, diff, dumped->value, false);
    TRY(name_segment(diff, &diff->segment, &told->segment));
    if (!dumped->misshapen)
        TRY(describe_worst(diff, fault));
    TRY(find_cause(diff, fault));
    told->hints = fault->hints.items;
    told->hint_count = fault->hints.count;
    return STATUS_OK;
}

typedef struct {
    const karat_diff_tensor_info *info;
    size_t depth;
} Ranked;

static int highest_first(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    double x = a->info->score, y = b->info->score;
    return x != y ? (x < y) - (x > y) : (a->depth > b->depth) - (a->depth < b->depth);
}

static Status rank_faults(karat_diff *diff)
{
    karat_diff_report *report = &diff->report;
    Ranked *ranked;
    const karat_diff_tensor_info **faults;
    TRY_ALLOCATE(ranked, pool_allocate(&diff->pool, report->tensor_count, sizeof *ranked));
    TRY_ALLOCATE(faults, pool_allocate(&diff->pool, report->tensor_count,
                                       sizeof(const karat_diff_tensor_info *)));
    for (size_t i = 0; i < report->tensor_count; i++)
        if (diff->matched[i]->info.verdict == KARAT_VERDICT_BUG)
            ranked[report->fault_count++] = (Ranked){&diff->matched[i]->info, i};
    qsort(ranked, report->fault_count, sizeof *ranked, highest_first);
    for (size_t i = 0; i < report->fault_count; i++)
        faults[i] = ranked[i].info;
    report->faults = faults;
    report->first_fault = &diff->first.told;
    report->worst_fault = diff->worst.dumped ? &diff->worst.told : &diff->first.told;
    return STATUS_OK;
}

Status complete_report(karat_diff *diff)
{
    const Graph *graph = diff->subject.graph;
    karat_diff_report *report = &diff->report;
    TRY_ALLOCATE(diff->suggested,
                 pool_allocate(&diff->pool, (size_t)graph->value_count, sizeof(bool)));
    for (size_t i = 0; i < report->tensor_count; i++)
        TRY(describe_tensor(diff, diff->matched[i], &diff->segment));
    if (diff->first.dumped)
        TRY(describe_fault(diff, &diff->first));
    if (diff->worst.dumped)
        TRY(describe_fault(diff, &diff->worst));
    if (report->verdict == KARAT_VERDICT_BUG)
        TRY(rank_faults(diff));
    for (size_t i = 0; i < diff->dump.count; i++)
        if (diff->dump.tensors[i].value == NO_VALUE && !diff->dump.tensors[i].redundant)
            TRY(lines_add(&diff->unmatched, &diff->pool, "%s", diff->dump.tensors[i].name));
    TRY(add_notes(diff));

    report->unmatched = diff->unmatched.items;
    report->unmatched_count = diff->unmatched.count;
    report->dump_next = diff->dump_next.items;
    report->dump_next_count = diff->dump_next.count;
    report->notes = diff->notes.items;
    report->note_count = diff->notes.count;
    return STATUS_OK;
}
