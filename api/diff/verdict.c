/* Works out what arithmetic the dump was made in, and sums up the verdicts of its tensors. */
#include <math.h>
#include <string.h>

#include "api/diff/diff.h"

enum {
    FEWEST_WITNESSES = 3,  /* segments with a product that it takes to tell tf32 from a bug */
    TF32_MOST_SCORE = 4096 /* what tf32 may score when judged as f32; it was measured at 260 */
};

static karat_verdict overall_verdict(const karat_diff *diff)
{
    if (diff->fault.dumped)
        return KARAT_VERDICT_BUG;
    for (size_t i = 0; i < diff->report.tensor_count; i++)
        if (diff->matched[i]->info.verdict != KARAT_VERDICT_ROUNDING)
            return KARAT_VERDICT_UNDECIDED;
    return KARAT_VERDICT_ROUNDING;
}

static Status judge_as(karat_diff *diff, int arithmetic, const char *reason)
{
    TRY(judge(diff, &arithmetics[arithmetic]));
    diff->report.precision = arithmetics[arithmetic].name;
    diff->report.precision_reason = reason;
    diff->report.verdict = overall_verdict(diff);
    return STATUS_OK;
}

/* ---- What the values themselves tell */

/* A test gives the number of elements that speak for `type`, or minus those against it. */
static int64_t survives_cast(const Dumped *dumped, Type type)
{
    if (type_in(type, dumped->exact_in))
        return 0;
    double printing = dumped->digits ? storage_noise(TYPE_FLOAT64, dumped->digits).unit : 0;
    int64_t count = tensor_count(&dumped->tensor), witnesses = 0;
    for (int64_t i = 0; i < count; i++) {
        double x = tensor_real(&dumped->tensor, i);
        if (!isfinite(x) || x == 0)
            continue;
        if (!(fabs(round_to_type(type, x) - x) <= printing * fabs(x)))
            return -count;
        witnesses++;
    }
    return witnesses;
}

static int64_t is_stored_as(const Dumped *dumped, Type type)
{
    return tensor_count(&dumped->tensor) * (dumped->tensor.type == type ? 1 : -1);
}

/* Whether the test holds for most of the floats that they computed. An engine in f16 often keeps a
 * few layers in float32. */
static bool mostly(const karat_diff *diff, int64_t (*test)(const Dumped *, Type), Type type)
{
    int64_t balance = 0;
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        const Dumped *dumped = diff->matched[i];
        bool computed = varies(diff, dumped->value) &&
                        diff->subject.graph->values[dumped->value].producer != NO_NODE;
        if (computed && type_in(diff->forms[dumped->value].type, TYPES_FLOAT))
            balance += test(dumped, type);
    }
    return balance > 0;
}

static bool is_quantized(const Graph *graph)
{
    for (int n = 0; n < graph->node_count; n++) {
        Role role = role_of(&graph->nodes[n]);
        if (role == ROLE_QUANTIZE || role == ROLE_REQUANTIZE)
            return true;
    }
    return false;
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

/* ---- What the errors tell */

/* f16 sums are a choice of theirs, or else a small bug: only they know. */
static Status judge_as_f16(karat_diff *diff, const char *reason)
{
    TRY(judge_as(diff, AS_F16, reason));
    const Dumped *first = diff->fault.dumped;
    double gain = arithmetics[AS_F16ACC].product_unit / arithmetics[AS_F16].product_unit;
    if (!first || !first->has_product || first->info.score > gain * KARAT_DIFF_LIMIT)
        return STATUS_OK;

    TRY(judge_as(diff, AS_F16ACC, "guessed: the values fit f16, and need its sums too"));
    if (diff->fault.dumped)
        return judge_as(diff, AS_F16, reason);
    TRY(lines_add(&diff->notes, &diff->pool,
                  "this fails as f16 with sums in float32, and passes with sums kept in f16: if "
                  "theirs are, give the precision f16acc; if not, f16"));
    if (diff->arithmetic)
        return judge_as(diff, AS_F16, reason);
    diff->report.verdict = KARAT_VERDICT_UNDECIDED;
    return STATUS_OK;
}

/* A bug in float32 looks like the rounding of f16, so the verdict is left open unless all agree.
 * The dump has just been judged as f32, and the report will show it so. */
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
        TRY(judge_as(diff, candidates[i], "too few layers were dumped to guess it"));
        names[COUNT - 1 - i] = diff->report.precision;
        verdicts[COUNT - 1 - i] = diff->report.verdict;
        always_bug = always_bug && diff->report.verdict == KARAT_VERDICT_BUG;
    }
    diff->report.precision = "";
    diff->report.verdict = always_bug ? KARAT_VERDICT_BUG : KARAT_VERDICT_UNDECIDED;
    diff->report.candidate_count = COUNT;
    diff->report.candidate_precisions = names;
    diff->report.candidate_verdicts = verdicts;
    return STATUS_OK;
}

static Status judge_as_f32(karat_diff *diff)
{
    TRY(judge_as(diff, AS_F32, "guessed: the values need more bits than f16 has"));
    if (!diff->fault.dumped || diff->of_fast)
        return STATUS_OK;

    size_t products = 0, like_tf32 = 0;
    for (size_t i = 0; i < diff->report.tensor_count; i++) {
        const Dumped *dumped = diff->matched[i];
        double score = dumped->info.score;
        products += dumped->has_product;
        like_tf32 += dumped->has_product && score > KARAT_DIFF_LIMIT && score < TF32_MOST_SCORE;
    }
    bool at_input = diff->subject.graph->values[diff->fault.dumped->value].producer == NO_NODE;
    if (!at_input && (has_only_outputs(diff) || (products < FEWEST_WITNESSES && like_tf32)))
        return judge_as_each(diff);
    if (2 * like_tf32 > products)
        return judge_as(diff, AS_TF32, "guessed: most products are too coarse for f32");
    return STATUS_OK;
}

Status reach_verdict(karat_diff *diff)
{
    if (diff->has_tolerance) {
        diff->report.verdict = overall_verdict(diff);
        return STATUS_OK;
    }
    if (diff->arithmetic == &arithmetics[AS_F16])
        return judge_as_f16(diff, "given");
    if (diff->arithmetic)
        return judge_as(diff, (int)(diff->arithmetic - arithmetics), "given");

    if (mostly(diff, survives_cast, TYPE_BFLOAT16) && !mostly(diff, is_stored_as, TYPE_FLOAT16))
        return judge_as(diff, AS_BF16, "guessed: the values fit bf16");
    if (mostly(diff, survives_cast, TYPE_FLOAT16))
        return judge_as_f16(diff, "guessed: the values fit f16");
    if (is_quantized(diff->subject.graph))
        return judge_as(diff, AS_INT8, "guessed: the graph is quantised");
    return judge_as_f32(diff);
}
