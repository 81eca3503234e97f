/* Judges the dump, more than once where its arithmetic is in doubt, and sums up the verdicts. */
#include <math.h>

#include "api/diff/diff.h"

enum {
    FEWEST_WITNESSES = 3,  /* segments with a product that it takes to tell tf32 from a bug */
    TF32_MOST_SCORE = 4096 /* what tf32 may score when judged as f32; it was measured at 260 */
};

static karat_verdict overall_verdict(const karat_diff *diff)
{
    if (diff->first.dumped)
        return KARAT_VERDICT_BUG;
    for (size_t i = 0; i < diff->report.tensor_count; i++)
        if (diff->matched[i]->info.verdict != KARAT_VERDICT_ROUNDING)
            return KARAT_VERDICT_UNDECIDED;
    return is_mostly_unmatched(diff) ? KARAT_VERDICT_UNDECIDED : KARAT_VERDICT_ROUNDING;
}

bool is_mostly_unmatched(const karat_diff *diff)
{
    size_t unmatched = 0;
    for (size_t i = 0; i < diff->dump.count; i++)
        unmatched += diff->dump.tensors[i].value == NO_VALUE && !diff->dump.tensors[i].redundant;
    return unmatched > diff->report.tensor_count;
}

/* A Conv whose channels each have a gain of their own looks like one before a folded BatchNorm.
 * If what follows it was made from those very values, it is simply wrong. */
static Status judge_with_folds(karat_diff *diff, int precision, unsigned presumed)
{
    TRY(judge(diff, precision, presumed));
    const Dumped *first = diff->first.dumped;
    if (!first)
        return STATUS_OK;
    segment_find(&diff->segment, diff, first->value, false);
    Dumped *doubted = NULL;
    for (int i = 0; i < diff->segment.count; i++) {
        int value = diff->subject.graph->nodes[diff->segment.nodes[i]].outputs[0];
        Dumped *dumped = value == NO_VALUE ? NULL : diff->dump.of_value[value];
        doubted = dumped && dumped->folded && dumped != first ? dumped : doubted;
    }
    if (!doubted)
        return STATUS_OK;
    doubted->folded = false;
    TRY(judge(diff, precision, presumed));
    doubted->folded = first->info.verdict == KARAT_VERDICT_BUG;
    return doubted->folded ? judge(diff, precision, presumed) : STATUS_OK;
}

static bool has_only_outputs(const karat_diff *diff)
{
    const Graph *graph = diff->subject.graph;
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        int value = diff->matched[i]->value;
        if (varies(diff, value) && !graph->values[value].declaration)
            return false;
    }
    return true;
}

/* A bug in float32 looks like the rounding of f16, so the verdict is left open unless all agree.
 * The report shows the dump as judged in f32. */
static Status judge_as_each(karat_diff *diff)
{
    static const int candidates[] = {AS_BF16, AS_F16, AS_TF32, AS_F32};
    enum { COUNT = sizeof candidates / sizeof *candidates };
    const char **names;
    karat_verdict *verdicts;
    TRY_ALLOCATE(names, pool_allocate(&diff->pool, COUNT, sizeof *names));
    TRY_ALLOCATE(verdicts, pool_allocate(&diff->pool, COUNT, sizeof *verdicts));

    bool always_bug = true;
    for (int i = 0; i < COUNT; i++) {
        TRY(judge(diff, candidates[i], 0));
        names[COUNT - 1 - i] = arithmetics[candidates[i]].name;
        verdicts[COUNT - 1 - i] = overall_verdict(diff);
        always_bug = always_bug && diff->first.dumped;
    }
    diff->report.precision_reason = "too few layers were dumped to tell";
    diff->report.verdict = always_bug ? KARAT_VERDICT_BUG : KARAT_VERDICT_UNDECIDED;
    diff->report.candidate_count = COUNT;
    diff->report.candidate_precisions = names;
    diff->report.candidate_verdicts = verdicts;
    return STATUS_OK;
}

static void name_precision(karat_diff *diff)
{
    static const char *const reasons[ARITHMETIC_COUNT] = {
        [AS_F32] = "guessed: the values need more bits than f16 has",
        [AS_TF32] = "guessed: products have the error of tf32",
        [AS_F16] = "guessed: values fit f16, or have its error",
        [AS_F16ACC] = "guessed: values fit f16, and have the error of its sums",
        [AS_BF16] = "guessed: values fit bf16, or have its error",
        [AS_INT8] = "guessed: values lie on 8-bit grids",
        [AS_INT8_TENSOR] = "guessed: values lie on 8-bit grids",
        [AS_QDQ] = "guessed: the graph is quantised"};
    int coarsest = AS_F32;
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        int own = diff->matched[i]->explanation.arithmetic;
        coarsest = own > coarsest && own != AS_QDQ ? own : coarsest;
    }
    coarsest = coarsest == AS_F32 && diff->quantized ? AS_QDQ : coarsest;
    bool given = diff->precision != NOT_GIVEN;
    diff->report.precision = arithmetics[given ? diff->precision : coarsest].name;
    diff->report.precision_reason = given ? "given" : reasons[coarsest];
}

/* For a bug in float32, where no tensor has shown a coarser arithmetic. Most products being too
 * coarse by about as much shows tf32 too, in a kernel whose rounding cannot be replayed. */
static Status reconsider(karat_diff *diff, bool *is_open)
{
    size_t products = 0, like_tf32 = 0;
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        const Dumped *dumped = diff->matched[i];
        if (dumped->explanation.arithmetic != AS_F32)
            return STATUS_OK;
        products += dumped->has_product;
        like_tf32 += dumped->has_product && dumped->info.verdict == KARAT_VERDICT_BUG &&
                     dumped->info.score < TF32_MOST_SCORE;
    }
    if (diff->subject.graph->values[diff->first.dumped->value].producer == NO_NODE)
        return STATUS_OK;
    *is_open = has_only_outputs(diff);
    if (*is_open || 2 * like_tf32 <= products)
        return STATUS_OK;
    TRY(judge(diff, NOT_GIVEN, 1U << AS_TF32));
    *is_open = products < FEWEST_WITNESSES && !diff->first.dumped;
    return STATUS_OK;
}

Status reach_verdict(karat_diff *diff)
{
    if (diff->has_tolerance) {
        diff->report.verdict = overall_verdict(diff);
        return set_stage(diff);
    }
    bool is_open = false;
    TRY(judge_with_folds(diff, diff->precision, 0));
    if (diff->first.dumped && diff->precision == NOT_GIVEN && !diff->of_fast && !diff->quantized)
        TRY(reconsider(diff, &is_open));
    if (is_open)
        return judge_as_each(diff);
    diff->report.verdict = overall_verdict(diff);
    name_precision(diff);
    return STATUS_OK;
}
