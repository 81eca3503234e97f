/* The report as text. */
#include <math.h>
#include <string.h>

#include "api/diff/diff.h"

enum { SHOWN_NAMES = 8, SHOWN_LAYERS = 3 };

static void write_heading(const karat_diff *diff, Text *text)
{
    const karat_diff_report *report = &diff->report;
    text_add(text, "%zu tensor%s compared, %zu unmatched; ", report->tensor_count,
             plural(report->tensor_count), report->unmatched_count);
    if (diff->has_tolerance)
        text_line(text, "rtol %g, atol %g", diff->rtol, diff->atol);
    else
        text_line(text, "precision %s (%s)", *report->precision ? report->precision : "unknown",
                  report->precision_reason);

    size_t shown = 0;
    for (size_t i = 0; i < diff->dump.count && shown < SHOWN_NAMES; i++) {
        const Dumped *dumped = &diff->dump.tensors[i];
        if (dumped->value != NO_VALUE || dumped->redundant)
            continue;
        text_line(text, "unmatched: \"%s\" (%s)", dumped->name,
                  dumped->left_out ? dumped->left_out : "the model has no such name");
        shown++;
    }
    if (shown < report->unmatched_count)
        text_line(text, "unmatched: %zu more", report->unmatched_count - shown);

    if (!report->candidate_count)
        return;
    for (size_t i = 0; i < report->candidate_count; i++)
        text_add(text, "%s%s: %s", i ? ";  " : "if they ran in ", report->candidate_precisions[i],
                 karat_verdict_name(report->candidate_verdicts[i]));
    text_line(text, "%s", "");
    text_line(text, "As f32:");
}

static void write_fault(const karat_diff *diff, const karat_diff_fault *fault, const char *rank,
                        Text *text)
{
    const karat_diff_tensor_info *info = fault->tensor;
    double limit = diff->report.limit;
    if (*fault->op)
        text_line(text, "BUG  %s at tensor \"%s\", in node \"%s\" (%s)", rank, info->name,
                  fault->node, fault->op);
    else
        text_line(text, "BUG  %s at \"%s\": theirs is not the tensor that we start from", rank,
                  info->name);
    if (*fault->segment)
        text_line(text, "     segment: %s", fault->segment);

    if (fault->scores && diff->has_tolerance)
        text_line(text, "     %.3g times the tolerance; error %.2g%% RMS", info->score,
                  100 * info->local_error);
    else if (fault->scores)
        text_line(
            text, "     score %.4g (limit %g%s); local error %s RMS, where the noise of %s is %s",
            info->score, limit, info->score > limit && info->score < 2 * limit ? ": marginal" : "",
            percent(info->local_error).text, info->precision, percent(info->noise).text);
    if (fault->scores)
        text_line(text, "     worst %s: theirs %.7g, expected %.7g", fault->worst_at,
                  fault->worst_theirs, fault->worst_expected);
    for (size_t i = 0; i < fault->hint_count; i++)
        text_line(text, "     %s", fault->hints[i]);
}

/* The tensors with one verdict, the first and the worst fault aside. */
typedef struct {
    size_t count;
    const karat_diff_tensor_info *first;
    double worst_score, coarsest;
} Group;

static Group group_of(const karat_diff *diff, karat_verdict verdict)
{
    Group group = {0};
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        const karat_diff_tensor_info *info = &diff->matched[i]->info;
        if (info->verdict != verdict || diff->matched[i] == diff->first.dumped ||
            diff->matched[i] == diff->worst.dumped)
            continue;
        if (group.count++ == 0)
            group.first = info;
        group.worst_score = fmax(group.worst_score, info->score);
        group.coarsest = fmax(group.coarsest, info->resolution);
    }
    return group;
}

static void write_other_faults(const karat_diff *diff, Text *text)
{
    const karat_diff_report *report = &diff->report;
    size_t count = group_of(diff, KARAT_VERDICT_BUG).count;
    if (!count)
        return;
    text_add(text, "BUG  in %zu later tensor%s too", count, plural(count));
    for (size_t i = 0, shown = 0; i < report->fault_count && shown < SHOWN_LAYERS; i++)
        if (report->faults[i] != report->first_fault->tensor &&
            report->faults[i] != report->worst_fault->tensor)
            text_add(text, "%s\"%s\" (%.3g)",
                     shown++ ? ", " : "; by score: ", shorten(report->faults[i]->name).text,
                     report->faults[i]->score);
    text_line(text, "%s", "");
}

static void write_groups(const karat_diff *diff, Text *text)
{
    Group group = group_of(diff, KARAT_VERDICT_UNDECIDED);
    if (group.count)
        text_line(text,
                  "UNDECIDED  %zu tensor%s, starting with \"%s\" (%lld nodes from the last dumped)",
                  group.count, plural(group.count), group.first->name,
                  (long long)group.first->segment_nodes);

    group = group_of(diff, KARAT_VERDICT_SKIPPED);
    if (group.count)
        text_line(text, "SKIPPED  %zu tensor%s made from one that overflowed or has a wrong shape",
                  group.count, plural(group.count));

    group = group_of(diff, KARAT_VERDICT_ROUNDING);
    if (group.count && diff->has_tolerance)
        text_line(text, "ROUNDING  %zu tensor%s within the tolerance; the worst uses %.2g of it",
                  group.count, plural(group.count), group.worst_score);
    else if (group.count)
        text_line(text,
                  "ROUNDING  %zu tensor%s; worst score %.2g (limit %g); a fault of %s would "
                  "show in any",
                  group.count, plural(group.count), group.worst_score, diff->report.limit,
                  percent(group.coarsest).text);
}

/* The layer that a tensor answers for: the last product of its segment, or else its own node. */
static const char *layer_of(karat_diff *diff, const Dumped *dumped)
{
    const Graph *graph = diff->subject.graph;
    segment_find(&diff->segment, diff, dumped->value, false);
    for (int i = diff->segment.count; i-- > 0;)
        if (role_of(&graph->nodes[diff->segment.nodes[i]]) == ROLE_PRODUCT)
            return node_label(graph, &graph->nodes[diff->segment.nodes[i]]);
    return dumped->info.node;
}

static bool ran_in(const Dumped *dumped, int arithmetic)
{
    return dumped->info.verdict != KARAT_VERDICT_BUG && dumped->computes &&
           strcmp(dumped->info.precision, arithmetics[arithmetic].name) == 0;
}

/* Which layers ran in what, unless all ran in the same. */
static void write_precisions(karat_diff *diff, Text *text)
{
    size_t counts[AS_INT8 + 1] = {0}, kinds = 0;
    for (int arithmetic = 0; arithmetic <= AS_INT8; arithmetic++) {
        for (size_t i = 0; i < diff->report.tensor_count; i++)
            counts[arithmetic] += ran_in(diff->matched[i], arithmetic);
        kinds += counts[arithmetic] > 0;
    }
    for (int arithmetic = AS_INT8; kinds > 1 && arithmetic >= 0; arithmetic--) {
        size_t count = counts[arithmetic], shown = 0;
        if (!count)
            continue;
        text_add(text, "%zu layer%s ran in %s", count, plural(count), arithmetics[arithmetic].name);
        for (size_t i = 0; i < diff->report.tensor_count && shown < SHOWN_LAYERS; i++)
            if (ran_in(diff->matched[i], arithmetic))
                text_add(text, "%s\"%s\"", shown++ ? ", " : ": ",
                         shorten(layer_of(diff, diff->matched[i])).text);
        if (shown < count)
            text_add(text, " and %zu more", count - shown);
        text_line(text, "%s", "");
    }
}

static void write_outputs(const karat_diff *diff, Text *text)
{
    for (size_t i = 0, shown = 0; i < diff->report.tensor_count && shown < SHOWN_NAMES; i++) {
        const karat_diff_tensor_info *info = &diff->matched[i]->info;
        if (!is_graph_output(diff->subject.graph, diff->matched[i]->value) ||
            isnan(info->max_error))
            continue;
        if (diff->matched[i]->overflows)
            text_line(text, "output \"%s\" has Inf or NaN where float64 has none", info->name);
        else
            text_line(
                text,
                "output \"%s\" against float64: max error %.3g, RMS %.3g (%.2g%%), cosine %.8g",
                info->name, info->max_error, info->rms_error, 100 * info->relative_error,
                info->cosine);
        shown++;
    }
}

Status write_summary(karat_diff *diff)
{
    const karat_diff_report *report = &diff->report;
    Text text = {.pool = &diff->pool};
    text_line(&text, "%s", report->headline);
    write_heading(diff, &text);
    if (diff->first.dumped)
        write_fault(diff, &diff->first.told, "first", &text);
    if (diff->worst.dumped)
        write_fault(diff, &diff->worst.told, "worst", &text);
    write_other_faults(diff, &text);
    write_groups(diff, &text);
    write_precisions(diff, &text);
    for (size_t i = 0; i < report->dump_next_count; i++)
        text_add(&text, "%s\"%s\"", i ? ", " : "dump next: ", report->dump_next[i]);
    if (report->dump_next_count)
        text_line(&text, "%s", "");
    write_outputs(diff, &text);
    for (size_t i = 0; i < report->answer_count; i++)
        text_line(&text, "%s%s", i ? "     " : "answer: ", report->answer[i]);
    for (size_t i = 0; i < report->note_count; i++)
        text_line(&text, "note: %s", report->notes[i]);
    return text_finish(&text, &diff->report.text);
}
