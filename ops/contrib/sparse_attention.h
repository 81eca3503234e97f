#ifndef KARAT_OPS_CONTRIB_SPARSE_ATTENTION_H
#define KARAT_OPS_CONTRIB_SPARSE_ATTENTION_H

#include "ops/contrib/group_query.h"

/* For the GroupQueryAttention inside a SparseAttention. `scores` are those of the query at
 * `position`, for `keys`; the ones that its layout hides become minus infinity. */
void sparse_hide_keys(const Call *call, int64_t head, int64_t position, PositionRange keys,
                      double *scores);

#endif
