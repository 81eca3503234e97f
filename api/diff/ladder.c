/* Finds the narrowest arithmetic that explains a dumped tensor.
 *
 * A coarser arithmetic excuses more, faults included, so it is never tried merely because a finer
 * one failed. It takes evidence: the caller gave it; or the values fit its type; or their error
 * follows that of its very rounding, replayed; or another tensor showed it, and this error has the
 * form of rounding. */
#include <math.h>
#include <string.h>

#include "api/diff/judge.h"

/* The sums of a tensor core are truncated, and so are this much coarser than float32's. */
enum { TENSOR_CORE_SUMS = 4 };
#define TRUNCATION_LOSS 0x1p-13 /* by which that may shrink a long sum of positive terms */

typedef struct {
    const Case *own;
    Finding *best; /* the one that passes, or else the coarsest that was admitted */
    bool has_best;
    bool has_ten_bits; /* the error follows tf32's replay, which f16's also does */
} Climb;

static bool is_done(const Climb *climb)
{
    return climb->has_best && climb->best->passes;
}

static bool allows(const Case *own, int arithmetic)
{
    return own->evidence->precision == NOT_GIVEN || arithmetic <= own->evidence->precision;
}

static bool is_seen(const Case *own, int arithmetic)
{
    return own->evidence->seen >> arithmetic & 1;
}

static bool is_given(const Case *own, int arithmetic)
{
    int given = own->evidence->precision;
    return given == arithmetic || (given == AS_F16ACC && arithmetic == AS_F16);
}

/* Takes `finding` over, if it passes or `counts` as the measure of a bug. */
static void consider(Climb *climb, Finding *finding, bool counts)
{
    if (!finding->passes && !counts) {
        standard_release(&finding->standard);
        return;
    }
    if (climb->has_best)
        standard_release(&climb->best->standard);
    *climb->best = *finding;
    climb->has_best = true;
}

/* Rounding spreads over the channels and the columns as its noise does, whatever its size. */
static bool is_even(const Finding *finding)
{
    double excess = excess_of(finding);
    return finding->assessment.drift <= 2 * excess &&
           finding->assessment.score.worst <= KARAT_DIFF_LIMIT * excess;
}

static Status try_rung(Climb *climb, int arithmetic, bool habits, bool counts)
{
    if (is_done(climb))
        return STATUS_OK;
    Finding finding;
    Status status = weigh(climb->own, arithmetic, habits, &finding);
    consider(climb, &finding, counts);
    return status;
}

static int channel_axis(const Case *own)
{
    int rank = own->exact.shape.rank;
    return rank > 3 || (rank == 3 && own->node && strstr(own->node->op->name, "Conv")) ? 1
                                                                                       : rank - 1;
}

/* `tensor`, with the gain and the offset of each channel that bring it nearest to `target`. It is
 * zeroed where channels are so short that anything would fit. */
static Status fit_to(const Case *own, const Tensor *tensor, const Tensor *target, Tensor *fitted)
{
    enum { FEWEST_ELEMENTS = 8 };
    int axis = channel_axis(own);
    double changed;
    *fitted = (Tensor){0};
    if (axis < 0 || tensor_count(tensor) < FEWEST_ELEMENTS * max_int(tensor->shape.dims[axis], 1))
        return STATUS_OK;
    return fit_channels(tensor, target, axis, fitted, &changed);
}

/* ---- Evidence from a replay of the rounding */

#define LEAST_CORRELATION 0.25

/* Whole numbers hide an error but where it carries one past half a step. This is the share of those
 * excesses, as squares, that the replay does away with. */
static double share_of_flips(const Case *own, const Tensor *replayed)
{
    double before = 0, after = 0;
    for (int64_t i = 0, count = tensor_count(replayed); i < count; i++) {
        double theirs = reals(&own->theirs)[i];
        before += pow(fmax(fabs(theirs - reals(&own->exact)[i]) - own->slack, 0), 2);
        after += pow(fmax(fabs(theirs - reals(replayed)[i]) - own->slack, 0), 2);
    }
    return ratio(before - after, before);
}

/* `*correlation` is 0 unless their error holds a good part of the replay's, and not by chance. */
static Status correlate(const Case *own, int arithmetic, RoundMode mode, Tensor *replayed,
                        double *correlation)
{
    TRY(replay_case(own, &(Manner){MANNER_ROUNDED, arithmetic, .sample = (int)mode}, replayed));
    if (replayed->type && own->slack > 0) {
        double share = share_of_flips(own, replayed);
        *correlation = share >= LEAST_CORRELATION ? share : 0;
        return STATUS_OK;
    }
    Likeness found =
        replayed->type ? likeness_from(&own->exact, &own->theirs, replayed) : (Likeness){0};
    bool follows = found.correlation >= LEAST_CORRELATION && found.slope > 0.25 &&
                   found.slope < 2 && (found.certainty >= 4 || found.correlation > 0.95);
    *correlation = follows ? found.correlation : 0;
    return STATUS_OK;
}

/* Against `centre`, in the float32 band of `fine`, with room for a tensor core's sums. */
static Score score_finely(const Finding *fine, const Tensor *centre, const Tensor *tensor)
{
    Standard standard = fine->standard;
    standard.expected = *centre;
    Score score = score_against(&standard, tensor, TENSOR_CORE_SUMS * KARAT_DIFF_LIMIT);
    score.worst /= TENSOR_CORE_SUMS;
    return score;
}

static Status fits_finely(const Case *own, const Finding *fine, const Tensor *tensor,
                          const Tensor *centre, bool *fits)
{
    Tensor fitted;
    TRY(fit_to(own, tensor, centre, &fitted));
    *fits = fitted.type && !score_finely(fine, centre, &fitted).over_limit &&
            distance_between(&fitted, centre).rms < distance_between(tensor, centre).rms / 8;
    tensor_release(&fitted);
    return STATUS_OK;
}

/* Whether most of the elements that tf32 moves are just where the replay has them. */
static bool mostly_repeats(const Case *own, const Finding *fine, const Tensor *replayed)
{
    int64_t moved = 0, repeated = 0;
    for (int64_t i = 0, count = tensor_count(replayed); i < count; i++) {
        double band = KARAT_DIFF_LIMIT * reals(&fine->standard.band)[i];
        if (fabs(reals(replayed)[i] - reals(&own->exact)[i]) > 2 * band) {
            moved++;
            repeated += fabs(reals(replayed)[i] - reals(&own->theirs)[i]) < band / 4;
        }
    }
    return 2 * repeated > moved && moved >= KARAT_DIFF_LIMIT;
}

/* An error of tf32's size is a fault all the same if their tensor is float32's or tf32's to the
 * last bits, but for a gain and an offset in each channel, or but for some of its elements. */
static Status find_bias(const Case *own, const Finding *fine, const Tensor *replayed, bool *biased)
{
    *biased = false;
    if (own->history.flags & (SEVERAL | QUANTIZED) || !replayed->type)
        return STATUS_OK;
    bool anything_fits, fits_exact, fits_replay;
    TRY(fits_finely(own, fine, replayed, &own->exact, &anything_fits));
    TRY(fits_finely(own, fine, &own->theirs, &own->exact, &fits_exact));
    TRY(fits_finely(own, fine, &own->theirs, replayed, &fits_replay));
    fits_replay =
        fits_replay && distance_between(&own->theirs, replayed).relative > TRUNCATION_LOSS;
    *biased = (!anything_fits && (fits_exact || fits_replay)) ||
              (!(own->history.flags & BLURRED) && mostly_repeats(own, fine, replayed) &&
               distance_between(&own->theirs, replayed).rms >
                   distance_between(replayed, &own->exact).rms / 2);
    return STATUS_OK;
}

/* Leaves the replay that their error follows best. Where one repeats it, that is the finding. */
static Status replay_tf32(Climb *climb, Tensor *best, double *correlation)
{
    const Case *own = climb->own;
    *correlation = -INFINITY;
    for (int i = 0; i < ROUND_MODE_COUNT; i++) {
        RoundMode mode = (RoundMode)((own->evidence->mode + (unsigned)i) % ROUND_MODE_COUNT);
        Tensor replayed;
        double found;
        TRY(correlate(own, AS_TF32, mode, &replayed, &found));
        if (found > *correlation) {
            replace_tensor(best, &replayed);
            *correlation = found;
        }
        Score score = found > 0 ? score_finely(climb->best, &replayed, &own->theirs)
                                : (Score){.over_limit = 1};
        tensor_release(&replayed);
        if (!score.over_limit) {
            Finding *finding = climb->best;
            finding->explanation = (Explanation){AS_TF32, .replayed = true};
            finding->assessment = (Assessment){score, finding->assessment.error,
                                               finding->assessment.error, .drift = 0};
            finding->passes = true;
            own->evidence->mode = mode;
            return STATUS_OK;
        }
        if (found > 0 && (found < 0.9 || own->history.flags & BLURRED))
            break; /* no other way of breaking ties would make up the rest */
    }
    return STATUS_OK;
}

static Status weigh_as_tf32(Climb *climb, const Tensor *replayed, bool followed)
{
    const Case *own = climb->own;
    bool biased;
    TRY(find_bias(own, climb->best, replayed, &biased));
    Finding finding;
    Status status = weigh(own, AS_TF32, false, &finding);
    bool unlike = !followed && !is_given(own, AS_TF32) &&
                  !(own->history.flags & (SEVERAL | QUANTIZED)) &&
                  (!is_even(&finding) || excess_of(&finding) < 0.2);
    if (finding.passes && (biased || unlike)) {
        finding.passes = false;
        climb->best->explanation.biased = true;
        consider(climb, &finding, false);
    } else {
        consider(climb, &finding, true);
    }
    return status;
}

/* cuDNN uses tf32 in some layers and not in others. f16 has as many bits, so an error that only
 * follows the replay is f16's if that has been seen. */
static Status try_tf32(Climb *climb)
{
    const Case *own = climb->own;
    if (is_done(climb) || !own->history.layers || !allows(own, AS_TF32) || own->diff->of_fast)
        return STATUS_OK;
    Tensor replayed = {0};
    double correlation;
    Status status = replay_tf32(climb, &replayed, &correlation);
    bool followed = climb->has_ten_bits = correlation > 0;
    bool is_halfs = is_seen(own, AS_F16) || is_given(own, AS_F16);
    if (status == STATUS_OK && !is_done(climb) && !is_halfs &&
        (followed || is_seen(own, AS_TF32) || is_given(own, AS_TF32)))
        status = weigh_as_tf32(climb, &replayed, followed);
    if (is_done(climb) && (followed || climb->best->explanation.replayed))
        own->evidence->seen |= 1U << AS_TF32;
    tensor_release(&replayed);
    return status;
}

/* ---- Half precision */

/* The errors of sums kept in f16 have no bias, and no preference for any channel. */
static Status try_half_sums(Climb *climb)
{
    const Case *own = climb->own;
    if (is_done(climb) || !(own->history.flags & SUMMED) || !allows(own, AS_F16ACC))
        return STATUS_OK;
    Finding finding;
    Tensor fitted = {0};
    Status status = weigh(own, AS_F16ACC, own->history.flags & SAMPLED, &finding);
    if (status == STATUS_OK && finding.passes && !is_given(own, AS_F16ACC)) {
        const Tensor *expected = &finding.standard.expected;
        status = fit_to(own, &own->theirs, expected, &fitted);
        Distance whole = distance_between(&own->theirs, expected);
        double unbiased = fitted.type ? distance_between(&fitted, expected).rms / whole.rms
                                      : sqrt(2 * (1 - whole.cosine)) / whole.relative;
        finding.passes = is_even(&finding) && excess_of(&finding) <= 1.5 && unbiased > 0.75;
    }
    tensor_release(&fitted);
    consider(climb, &finding, is_given(own, AS_F16ACC));
    return status;
}

static Status try_half(Climb *climb, int arithmetic)
{
    TRY(try_rung(climb, arithmetic, false, true));
    if (arithmetic == AS_F16 || climb->own->history.flags & SAMPLED)
        TRY(try_rung(climb, arithmetic, true, false));
    return arithmetic == AS_F16 ? try_half_sums(climb) : STATUS_OK;
}

/* For a tensor whose values do not fit the type. A lone node that is no product has its inputs to
 * the last bit, so only a replay can show that it rounded them. */
static Status try_half_inside(Climb *climb, int arithmetic)
{
    const Case *own = climb->own;
    if (is_done(climb) || own->dumped->held == arithmetic || !allows(own, arithmetic) ||
        own->diff->of_fast)
        return STATUS_OK;
    bool could_hide = own->history.nodes > 1 || own->history.layers || own->dumped->held == AS_F64;
    if (is_given(own, arithmetic) || (is_seen(own, arithmetic) && could_hide))
        return try_half(climb, arithmetic);
    if (climb->has_ten_bits && arithmetic == AS_F16)
        return try_rung(climb, arithmetic, false, false);
    if (!own->node || is_half(own->dumped->held))
        return STATUS_OK;
    Tensor replayed;
    double correlation;
    TRY(correlate(own, arithmetic, ROUND_TO_EVEN, &replayed, &correlation));
    tensor_release(&replayed);
    if (correlation < 2 * LEAST_CORRELATION)
        return STATUS_OK;
    TRY(try_rung(climb, arithmetic, false, false));
    own->evidence->seen |= (unsigned)is_done(climb) << arithmetic;
    return STATUS_OK;
}

/* ---- int8 */

static Status try_npu(Climb *climb)
{
    const Case *own = climb->own;
    const karat_diff *diff = own->diff;
    if (is_done(climb) || !allows(own, AS_INT8))
        return STATUS_OK;
    if (diff->quantized && !own->dumped->grid.count)
        return is_given(own, AS_INT8) ? try_rung(climb, AS_QDQ, false, false) : STATUS_OK;
    if (!own->dumped->grid.count && !diff->of_npu && !is_given(own, AS_INT8) &&
        !(is_seen(own, AS_INT8) && own->history.layers))
        return STATUS_OK;
    TRY(try_rung(climb, AS_INT8, false, true));
    if (own->history.layers)
        TRY(try_rung(climb, AS_INT8_TENSOR, false, false));
    own->evidence->seen |= (unsigned)(is_done(climb) && own->dumped->grid.count) << AS_INT8;
    return STATUS_OK;
}

/* ---- The ladder */

static int first_rung(const Case *own)
{
    int held = own->dumped->held;
    if (own->evidence->precision == AS_F64)
        return AS_F64;
    if (own->diff->of_npu && own->dumped->grid.count && allows(own, AS_INT8))
        return AS_INT8;
    if (is_half(held) && allows(own, held))
        return held;
    return own->history.flags & QUANTIZED && allows(own, AS_TF32) ? AS_QDQ : AS_F32;
}

static Status climb_from(Climb *climb, int first)
{
    const Case *own = climb->own;
    if (first == AS_INT8)
        return try_npu(climb);
    if (is_half(first)) {
        TRY(try_half(climb, first));
    } else {
        TRY(try_rung(climb, first, false, true));
        if (own->history.flags & SAMPLED && first != AS_F64)
            TRY(try_rung(climb, AS_F32, true, false));
        TRY(try_tf32(climb));
    }
    if (!climb->best->explanation.biased) {
        TRY(try_half_inside(climb, AS_F16));
        TRY(try_half_inside(climb, AS_BF16));
    }
    return try_npu(climb);
}

Status explain(const Case *own, Finding *finding)
{
    int first = first_rung(own);
    *finding = (Finding){0};
    bool is_small = own->history.nodes <= 1 && !own->history.layers && first != AS_INT8;
    if (!is_small || !weigh_quickly(own, first, finding))
        TRY(climb_from(&(Climb){own, finding, false, false}, first));
    if (finding->passes && is_half(first) && varies(own->diff, own->dumped->value))
        own->evidence->seen |= 1U << first;
    return STATUS_OK;
}
