/* The sentence that a report opens with: the verdict, the layer and the likely cause. */
#include <math.h>
#include <string.h>

#include "api/diff/diff.h"

static void name_layer(Text *text, const karat_diff_fault *fault)
{
    if (*fault->op)
        text_add(text, "\"%s\" (%s)", shorten(fault->node).text, fault->op);
    else
        text_add(text, "the input \"%s\"", shorten(fault->tensor->name).text);
}

/* A cause that names the blamed node says "it" here, where the node has just been named. */
static void add_cause_of(Text *text, const karat_diff *diff, const karat_diff_fault *fault)
{
    const karat_diff_tensor_info *info = fault->tensor;
    const char *rest = strstr(fault->cause, ") gives with ");
    if (rest)
        text_add(text, "their result is what it%s", rest + 1);
    else if (*fault->cause)
        text_add(text, "%s", fault->cause);
    else if (diff->has_tolerance)
        text_add(text, "its error is %.3g times the tolerance", info->score);
    else
        text_add(text, "its result is off by %s where rounding explains %s, by no known mistake",
                 percent(info->local_error).text, percent(info->noise).text);
}

static void write_bug(const karat_diff *diff, Text *text)
{
    const karat_diff_fault *first = diff->report.first_fault, *worst = diff->report.worst_fault;
    bool is_pinned = first->tensor->segment_nodes <= 1 || first->node != first->tensor->node ||
                     strstr(first->cause, ") gives with ");
    text_add(text, "Bug in ");
    name_layer(text, first);
    if (!is_pinned)
        text_add(text, " or the %lld node%s before it", (long long)first->tensor->segment_nodes - 1,
                 plural((size_t)first->tensor->segment_nodes - 1));
    text_add(text, ": ");
    add_cause_of(text, diff, first);
    if (worst->tensor->score > 2 * first->tensor->score) {
        text_add(text, "; a worse one follows in ");
        name_layer(text, worst);
        text_add(text, ", with a score of %.3g against %.3g", worst->tensor->score,
                 first->tensor->score);
    }
}

static void write_rounding(const karat_diff *diff, Text *text)
{
    size_t count = diff->report.tensor_count;
    double coarsest = 0;
    for (size_t i = 0; i < count; i++)
        coarsest = fmax(coarsest, diff->matched[i]->info.resolution);
    if (count == 1)
        text_add(text, "Rounding: the one tensor is ");
    else
        text_add(text, "Rounding: all %zu tensors are ", count);
    if (diff->has_tolerance)
        text_add(text, "within the tolerance");
    else
        text_add(text, "as close as %s allows, and only a fault under %s could hide",
                 diff->report.precision, percent(coarsest).text);
}

/* Says why, and gives what would decide it. */
static const char *write_doubt(karat_diff *diff, Text *text)
{
    const karat_diff_report *report = &diff->report;
    if (report->candidate_count) {
        text_add(text,
                 "Undecided: this is a bug in float32, and may be rounding in a coarser type");
        return "give their precision, or dump more tensors";
    }
    if (is_mostly_unmatched(diff)) {
        text_add(text, "Undecided: %zu of their %zu tensors match nothing in the model",
                 report->unmatched_count, diff->dump.count);
        return "map their names to the model's, or leave those tensors out";
    }
    Dumped **dumped = diff->matched;
    while ((*dumped)->info.verdict == KARAT_VERDICT_ROUNDING)
        dumped++;
    const karat_diff_tensor_info *info = &(*dumped)->info;
    text_add(text, "Undecided at \"%s\": ", shorten(info->name).text);
    switch ((*dumped)->explanation.doubt) {
    case DOUBT_COARSE:
        text_add(text, "over its %lld nodes the rounding of %s could hide a fault of %s",
                 (long long)info->segment_nodes, info->precision, percent(info->resolution).text);
        return "dump tensors between those nodes";
    case DOUBT_RANDOM:
        text_add(text, "it depends on their random numbers");
        return "feed their numbers to that node's output as an input, or leave this tensor out";
    case DOUBT_TIPPED:
        text_add(text, "it depends on a comparison that rounding could tip");
        return info->segment_nodes > 1 ? "dump the inputs of that comparison"
                                       : "try another input, or run their engine in float32";
    case DOUBT_CLIPPED:
        text_add(text, "a few values are off, as if a tensor before it were clipped");
        return "dump the quantised inputs of that layer";
    default:
        text_add(text, "the model cannot run on the tensors that they made it from");
        return "check that the dump is of this model and of these inputs";
    }
}

Status write_headline(karat_diff *diff)
{
    karat_diff_report *report = &diff->report;
    Text text = {.pool = &diff->pool};
    if (report->verdict == KARAT_VERDICT_BUG) {
        write_bug(diff, &text);
    } else if (report->verdict == KARAT_VERDICT_ROUNDING) {
        write_rounding(diff, &text);
    } else {
        report->remedy = write_doubt(diff, &text);
        text_add(&text, "; to decide it, %s", report->remedy);
    }
    text_line(&text, ".");
    const char *line;
    TRY(text_finish(&text, &line));
    TRY_ALLOCATE(report->headline, pool_string(&diff->pool, line, strlen(line) - 1));
    return STATUS_OK;
}
