/* The two layouts of a tensor that is divided into attention heads. */
#ifndef KARAT_OPS_NN_HEADS_H
#define KARAT_OPS_NN_HEADS_H

#include "core/tensor.h"

/* A tensor seen as (batch, heads, tokens, size). It is stored so, or packed as
 * (batch, tokens, heads * size); the steps hide which. The `size` features are neighbours. */
typedef struct {
    int64_t batch, heads, tokens, size;
    int64_t batch_step, head_step, token_step;
} Heads;

Heads heads_create(int64_t batch, int64_t heads, int64_t tokens, int64_t size, bool packed);

/* Of a tensor of rank 4, or of a packed one of rank 3, which is then cut into `heads` parts. */
Status heads_of(const Tensor *tensor, int64_t heads, const char *role, Heads *result);

/* Checks that queries, keys and values belong together, and lays out the output as the queries are.
 */
Status heads_match(const Heads *query, const Heads *key, const Heads *value, bool packed,
                   Heads *output);

Shape heads_shape(const Heads *heads, bool packed);

/* Where the features of one token of one head start. */
static inline int64_t heads_offset(const Heads *heads, int64_t batch, int64_t head, int64_t token)
{
    return batch * heads->batch_step + head * heads->head_step + token * heads->token_step;
}

#endif
