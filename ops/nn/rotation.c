#include "ops/nn/rotation.h"

#include <inttypes.h>

Status rotation_create(int64_t size, int64_t turned, bool interleaved, Rotation *rotation)
{
    if (turned == 0)
        turned = size;
    REQUIRE(turned >= 0 && turned <= size && turned % 2 == 0,
            "%" PRId64 " of a head's %" PRId64 " features cannot be turned in pairs", turned, size);
    *rotation = (Rotation){size, turned / 2, interleaved};
    return STATUS_OK;
}

Status rotation_check_tables(Call *call, int cosines, const Rotation *rotation)
{
    TRY(expect_rank(call->in[cosines], 2, 2, "cos_cache"));
    Shape shape = {2, {call->in[cosines]->shape.dims[0], rotation->pairs}};
    call->raw_inputs |= 3U << cosines;
    TRY(expect_operand(call, cosines, &shape, "cos_cache"));
    return expect_operand(call, cosines + 1, &shape, "sin_cache");
}

Status rotation_check_position(const Tensor *table, int64_t position)
{
    int64_t rows = table->shape.dims[0];
    if (position < 0 || position >= rows)
        return fail(STATUS_BAD_INPUT,
                    "position %" PRId64 " is outside the table of %" PRId64 " angles", position,
                    rows);
    return STATUS_OK;
}

void rotation_apply(const Rotation *rotation, const double *angles, const double *x, double *y)
{
    const double *cosines = angles, *sines = angles + rotation->pairs;
    for (int64_t pair = 0; pair < rotation->pairs; pair++) {
        int64_t a = rotation->interleaved ? 2 * pair : pair;
        int64_t b = rotation->interleaved ? a + 1 : a + rotation->pairs;
        y[a] = x[a] * cosines[pair] - x[b] * sines[pair];
        y[b] = x[a] * sines[pair] + x[b] * cosines[pair];
    }
    for (int64_t i = 2 * rotation->pairs; i < rotation->size; i++)
        y[i] = x[i];
}
