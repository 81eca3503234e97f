#include <math.h>

#include "api/diff/diff.h"

void record_figures(Dumped *dumped, const Tensor *expected, const Assessment *assessment)
{
    karat_diff_tensor_info *info = &dumped->info;
    info->verdict = KARAT_VERDICT_ROUNDING;
    info->count = tensor_count(expected);
    dumped->misshapen = !assessment;
    info->score = assessment ? assessment->score.worst : INFINITY;
    info->over_limit = assessment ? assessment->score.over_limit : info->count;
    info->local_error = assessment ? assessment->error : NAN;
    info->noise = assessment ? assessment->noise : NAN;
    info->drift = assessment ? assessment->drift : NAN;
}

static void forget(Fault *fault)
{
    tensor_release(&fault->theirs);
    tensor_release(&fault->scores);
    standard_release(&fault->standard);
    *fault = (Fault){0};
}

void forget_faults(karat_diff *diff)
{
    forget(&diff->first);
    forget(&diff->worst);
}

/* Under a plain threshold the later errors are mostly the first one's, passed on. */
void record_bug(karat_diff *diff, Dumped *dumped, const Tensor *theirs, const Standard *standard,
                int64_t worst_index)
{
    dumped->info.verdict = KARAT_VERDICT_BUG;
    const Dumped *rival = diff->worst.dumped ? diff->worst.dumped : diff->first.dumped;
    if (rival && (diff->has_tolerance || dumped->info.score <= rival->info.score))
        return;
    Fault *fault = rival ? &diff->worst : &diff->first;
    forget(fault);
    *fault = (Fault){
        .dumped = dumped,
        .theirs = tensor_share(theirs),
        .standard = {tensor_share(&standard->expected), tensor_share(&standard->band),
                     standard->slack},
        .worst_index = worst_index,
    };
}

Status add_cause(karat_diff *diff, Fault *fault, const char *cause)
{
    if (!cause)
        return STATUS_NO_MEMORY;
    fault->told.cause = cause;
    return lines_add(&fault->hints, &diff->pool, "%s", cause);
}
