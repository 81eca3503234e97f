#include <math.h>

#include "api/diff/diff.h"
#include "core/identity.h"

bool fails_standard(const karat_diff *diff, Dumped *dumped, const Tensor *theirs,
                    const Standard *standard, int64_t *worst_index)
{
    karat_diff_tensor_info *info = &dumped->info;
    info->verdict = KARAT_VERDICT_ROUNDING;
    info->count = tensor_count(&standard->expected);
    dumped->misshapen = !shape_equal(&theirs->shape, &standard->expected.shape);

    Score score = {.worst = INFINITY, .over_limit = info->count};
    if (!dumped->misshapen) {
        score = score_against(standard, theirs, diff->report.limit);
        info->local_error = error_beyond_slack(standard, theirs);
    }
    info->score = score.worst;
    info->over_limit = score.over_limit;
    *worst_index = score.worst_index;
    return score.worst > diff->report.limit;
}

void record_bug(karat_diff *diff, Dumped *dumped, const Tensor *theirs, const Standard *standard,
                int64_t worst_index)
{
    dumped->info.verdict = KARAT_VERDICT_BUG;
    if (diff->fault.dumped)
        return;
    diff->fault = (Fault){
        .dumped = dumped,
        .theirs = tensor_share(theirs),
        .standard = {tensor_share(&standard->expected), tensor_share(&standard->band),
                     standard->slack},
        .worst_index = worst_index,
    };
}

void forget_fault(karat_diff *diff)
{
    tensor_release(&diff->fault.theirs);
    standard_release(&diff->fault.standard);
    diff->fault.dumped = NULL;
}

Status stand_in_for(const Tensor *ours, const Tensor *theirs, Tensor *stand_in)
{
    bool any_float =
        type_in(ours->type, TYPES_FLOAT) && type_in(theirs->type, TYPES_FLOAT) && !ours->identity;
    TRY(any_float || theirs->type == ours->type ? tensor_keep(theirs, stand_in)
                                                : tensor_convert(theirs, ours->type, stand_in));
    stand_in->identity =
        ours->identity ? identity_of_bytes(&ours->identity, sizeof ours->identity) : 0;
    return STATUS_OK;
}
