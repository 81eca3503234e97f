#include "ops/nn/heads.h"

#include <inttypes.h>

#include "core/operator.h"

Heads heads_create(int64_t batch, int64_t heads, int64_t tokens, int64_t size, bool packed)
{
    return (Heads){.batch = batch,
                   .heads = heads,
                   .tokens = tokens,
                   .size = size,
                   .batch_step = heads * size * tokens,
                   .head_step = packed ? size : tokens * size,
                   .token_step = packed ? heads * size : size};
}

Status heads_of(const Tensor *tensor, int64_t heads, const char *role, Heads *result)
{
    TRY(expect_type(tensor, TYPES_FLOAT, role));
    TRY(expect_rank(tensor, 3, 4, role));
    const int64_t *dims = tensor->shape.dims;
    bool packed = tensor->shape.rank == 3;
    REQUIRE(dims[tensor->shape.rank - 1] > 0, "there are no features in %s", role);
    if (packed)
        REQUIRE(heads >= 1 && dims[2] % heads == 0,
                "the %" PRId64 " features of %s do not divide into %" PRId64 " heads", dims[2],
                role, heads);
    *result = packed ? heads_create(dims[0], heads, dims[1], dims[2] / heads, true)
                     : heads_create(dims[0], dims[1], dims[2], dims[3], false);
    return STATUS_OK;
}

Status heads_match(const Heads *query, const Heads *key, const Heads *value, bool packed,
                   Heads *output)
{
    REQUIRE(key->batch == query->batch && key->size == query->size,
            "the queries have a batch of %" PRId64 " and heads of size %" PRId64
            ", and the keys %" PRId64 " and %" PRId64,
            query->batch, query->size, key->batch, key->size);
    REQUIRE(value->batch == key->batch && value->heads == key->heads &&
                value->tokens == key->tokens,
            "the keys and the values differ in their batch, heads or tokens");
    REQUIRE(key->heads >= 1 && query->heads % key->heads == 0,
            "%" PRId64 " query heads cannot share %" PRId64 " key heads evenly", query->heads,
            key->heads);

    TRY(shape_check(&(Shape){4, {query->batch, query->heads, query->tokens, value->size}}));
    *output = heads_create(query->batch, query->heads, query->tokens, value->size, packed);
    return STATUS_OK;
}

Shape heads_shape(const Heads *heads, bool packed)
{
    if (packed)
        return (Shape){3, {heads->batch, heads->tokens, heads->heads * heads->size}};
    return (Shape){4, {heads->batch, heads->heads, heads->tokens, heads->size}};
}
