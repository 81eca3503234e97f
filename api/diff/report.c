/* Fills in what callers read: names, the first fault with its hints, and what to dump next. */
#include <math.h>

#include "api/diff/diff.h"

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
    bool in_doubt = diff->fault.dumped ? dumped == diff->fault.dumped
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
        text_add(&text, "%s%s", i ? " > " : "", *node->name ? node->name : node->op_type);
    }
    for (int i = 0, told = 0; segment->count && i < segment->input_count && told < SHOWN_NODES; i++)
        if (varies(diff, segment->inputs[i]))
            text_add(&text, "%s\"%s\"", told++ ? ", " : ", from ",
                     graph->values[segment->inputs[i]].name);
    return text_finish(&text, names);
}

static Status describe_worst(karat_diff *diff)
{
    const Fault *fault = &diff->fault;
    karat_diff_fault *told = &diff->first_fault;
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

    TRY(tensor_create(&diff->scores, TYPE_FLOAT32, shape));
    for (int64_t i = 0, count = tensor_count(&diff->scores); i < count; i++)
        ((float *)diff->scores.data)[i] = (float)element_score(&fault->standard, &fault->theirs, i);
    told->scores = as_handle(&diff->scores);
    return STATUS_OK;
}

static Status describe_fault(karat_diff *diff, Segment *segment)
{
    const Dumped *dumped = diff->fault.dumped;
    karat_diff_fault *told = &diff->first_fault;
    *told = (karat_diff_fault){.tensor = &dumped->info,
                               .node = dumped->info.node,
                               .op = dumped->info.op,
                               .worst_at = "",
                               .worst_theirs = NAN,
                               .worst_expected = NAN};
    segment_find(segment, diff, dumped->value, false);
    TRY(name_segment(diff, segment, &told->segment));
    if (!dumped->misshapen)
        TRY(describe_worst(diff));

    const Node *blamed = NULL;
    TRY(describe_pattern(diff));
    TRY(try_variants(diff, &blamed));
    if (blamed) {
        told->node = node_label(diff->subject.graph, blamed);
        told->op = blamed->op_type;
    }
    told->hints = diff->hints.items;
    told->hint_count = diff->hints.count;
    return STATUS_OK;
}

static Status add_notes(karat_diff *diff)
{
    Pool *pool = &diff->pool;
    size_t reordered = 0;
    for (size_t i = 0; i < diff->dump.count; i++) {
        const Dumped *dumped = &diff->dump.tensors[i];
        reordered += dumped->reordered;
        if (dumped->value == NO_VALUE)
            TRY(lines_add(&diff->unmatched, pool, "%s", dumped->name));
    }
    if (reordered)
        TRY(lines_add(
            &diff->notes, pool,
            "%zu of their tensors have the shape of channels-last (NHWC) order, and were read so",
            reordered));

    const Ties *ties = &diff->ties;
    if (ties->to_odd)
        TRY(lines_add(&diff->notes, pool,
                      "ties: %lld of %lld exact ties went to the odd integer, so they do not round "
                      "half to even as QuantizeLinear must",
                      (long long)ties->to_odd, (long long)ties->seen));
    else if (ties->seen)
        TRY(lines_add(&diff->notes, pool,
                      "ties: all %lld exact ties went to the even integer, as they must",
                      (long long)ties->seen));
    else if (ties->looked)
        TRY(lines_add(&diff->notes, pool,
                      "ties: their rounding is not observable, as no value lay exactly between two "
                      "integers"));

    if (is_listed(" f16 f16acc bf16 ", diff->report.precision) && !diff->fault.dumped)
        TRY(lines_add(&diff->notes, pool,
                      "not visible in %s: a wrong epsilon, the GELU variant, small biases. One run "
                      "of their engine in float32 would show them",
                      diff->report.precision));
    return STATUS_OK;
}

Status complete_report(karat_diff *diff)
{
    const Graph *graph = diff->subject.graph;
    karat_diff_report *report = &diff->report;
    Segment segment;
    TRY(segment_create(&segment, graph, &diff->pool));
    TRY_ALLOCATE(diff->suggested,
                 pool_allocate(&diff->pool, (size_t)graph->value_count, sizeof(bool)));
    for (size_t i = 0; i < report->tensor_count; i++)
        TRY(describe_tensor(diff, diff->matched[i], &segment));
    if (diff->fault.dumped)
        TRY(describe_fault(diff, &segment));
    TRY(add_notes(diff));

    report->first_fault = report->verdict == KARAT_VERDICT_BUG ? &diff->first_fault : NULL;
    report->unmatched = diff->unmatched.items;
    report->unmatched_count = diff->unmatched.count;
    report->dump_next = diff->dump_next.items;
    report->dump_next_count = diff->dump_next.count;
    report->notes = diff->notes.items;
    report->note_count = diff->notes.count;
    return STATUS_OK;
}
