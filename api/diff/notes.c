/* Remarks on the dump as a whole: what was allowed for, and what it cannot show. */
#include <math.h>

#include "api/diff/diff.h"
#include "api/diff/sampling.h"

#define NOTE(...) lines_add(&diff->notes, &diff->pool, __VA_ARGS__)

/* The tensors that passed with some allowance, and the one that lost most by it. */
typedef struct {
    size_t count;
    const Dumped *worst;
} Kind;

static void count_in(Kind *kind, const Dumped *dumped)
{
    kind->count++;
    if (!kind->worst || dumped->explanation.loss > kind->worst->explanation.loss)
        kind->worst = dumped;
}

static const Node *sampler_of(karat_diff *diff, const Dumped *dumped)
{
    segment_find(&diff->segment, diff, dumped->value, false);
    for (int i = 0; i < diff->segment.count; i++) {
        const Node *node = &diff->subject.graph->nodes[diff->segment.nodes[i]];
        if (is_deformable(node) || node_is(node, "GridSample"))
            return node;
    }
    return NULL;
}

static Status note_habits(karat_diff *diff)
{
    Kind sampled = {0}, flushed = {0}, summed = {0}, clipped = {0}, masked = {0};
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        const Dumped *dumped = diff->matched[i];
        if (dumped->info.verdict != KARAT_VERDICT_ROUNDING)
            continue;
        if (dumped->explanation.habits)
            count_in(sampler_of(diff, dumped) ? &sampled : &flushed, dumped);
        if (dumped->explanation.arithmetic == AS_F16ACC)
            count_in(&summed, dumped);
        if (dumped->info.clipped > 0)
            count_in(&clipped, dumped);
        if (dumped->masked.type)
            count_in(&masked, dumped);
    }
    if (sampled.count)
        TRY(NOTE("\"%s\" loses %s because it computes its sampling coordinates in %s: keep it in "
                 "float32 to avoid that",
                 shorten(node_label(diff->subject.graph, sampler_of(diff, sampled.worst))).text,
                 percent(sampled.worst->explanation.loss).text, sampled.worst->info.precision));
    if (flushed.count)
        TRY(NOTE("they flush subnormal values to zero, which shows in %zu tensor%s; \"%s\" loses "
                 "most, %s",
                 flushed.count, plural(flushed.count), shorten(flushed.worst->info.name).text,
                 percent(flushed.worst->explanation.loss).text));
    if (summed.count)
        TRY(NOTE("the sums of %zu tensor%s have the error of being kept in f16; if theirs are kept "
                 "in float32, give the precision f16",
                 summed.count, plural(summed.count)));
    if (clipped.count)
        TRY(NOTE(
            "their int8 ranges clip %zu tensor%s, which is calibration and no bug; \"%s\" loses "
            "most, %s, with %s of its values clipped",
            clipped.count, plural(clipped.count), shorten(clipped.worst->info.name).text,
            percent(clipped.worst->explanation.loss).text,
            percent(clipped.worst->info.clipped).text));
    if (masked.count)
        TRY(NOTE(
            "%zu tensor%s hold a mask; where both sides are hugely negative, they count as equal",
            masked.count, plural(masked.count)));
    return STATUS_OK;
}

static Status note_reading(karat_diff *diff)
{
    size_t reordered = 0, folded = 0, redundant = 0, unscaled = 0;
    for (size_t i = 0; i < diff->dump.count; i++) {
        const Dumped *dumped = &diff->dump.tensors[i];
        reordered += dumped->reordered;
        folded += dumped->folded;
        redundant += dumped->redundant;
        unscaled += dumped->integers.type != TYPE_UNDEFINED;
    }
    if (reordered)
        TRY(NOTE(
            "%zu of their tensors have the shape of channels-last (NHWC) order, and were read so",
            reordered));
    if (folded)
        TRY(NOTE("the export folded a BatchNorm into %zu Conv%s, and their tensor comes before it: "
                 "it was judged up to a gain and an offset for each channel",
                 folded, plural(folded)));
    if (redundant)
        TRY(NOTE("%zu of their modules were not needed: each gives the tensor of another, or comes "
                 "before a BatchNorm that the export folded",
                 redundant));
    if (unscaled)
        TRY(NOTE("%zu of their tensors are integers with no scale, which was fitted; a wrong scale "
                 "cannot show in those",
                 unscaled));
    return STATUS_OK;
}

static Status note_ties(karat_diff *diff)
{
    const Ties *ties = &diff->ties;
    if (ties->to_odd)
        return NOTE("ties: %lld of %lld exact ties went to the odd integer, so they do not round "
                    "half to even as QuantizeLinear must",
                    (long long)ties->to_odd, (long long)ties->seen);
    if (ties->seen)
        return NOTE("ties: all %lld exact ties went to the even integer, as they must",
                    (long long)ties->seen);
    return ties->looked ? NOTE("ties: their rounding is not observable, as no value lay exactly "
                               "between two integers")
                        : STATUS_OK;
}

Status add_notes(karat_diff *diff)
{
    TRY(note_habits(diff));
    TRY(note_reading(diff));
    TRY(note_ties(diff));
    if (is_listed(" f16 f16acc bf16 ", diff->report.precision) && !diff->first.dumped)
        TRY(NOTE("%s may hide a wrong epsilon, the GELU variant or a small bias. One run of their "
                 "engine in float32 would show them",
                 diff->report.precision));
    return STATUS_OK;
}
