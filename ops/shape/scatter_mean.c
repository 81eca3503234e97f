/* An element that n updates reach becomes (x + u[1] + ... + u[n]) / (n + 1), rounded down if it is
 * an integer. That mean always fits in the type. The sum may not, so it is never relied on. */
#include "ops/shape/scatter_mean.h"

#include <math.h>

#include "ops/math/integers.h"

/* What is known of one output. */
typedef struct {
    int64_t terms;
    union {
        double shrunk_sum; /* of floats: the sum of term * SHRINK */
        int64_t remainder; /* of integers: what dividing the terms has left over */
    };
} Tally;

/* So that the sum of MAX_ELEMENTS terms cannot overflow. A power of two loses no bit. */
#define SHRINK 0x1p-42

static void mean_of_reals(const Call *call, ScatterTarget *target_of, Tally *tallies)
{
    const double *x = input_reals(call, 0), *updates = input_reals(call, 2);
    double *y = output_reals(call, 0);
    int64_t count = tensor_count(call->in[0]), update_count = tensor_count(call->in[2]);
    for (int64_t i = 0; i < count; i++) {
        y[i] = x[i];
        tallies[i].shrunk_sum = x[i] * SHRINK;
    }
    for (int64_t u = 0; u < update_count; u++) {
        int64_t i = target_of(call, u);
        y[i] += updates[u];
        tallies[i].shrunk_sum += updates[u] * SHRINK;
    }
    for (int64_t i = 0; i < count; i++) {
        double terms = (double)tallies[i].terms;
        y[i] = isfinite(y[i]) ? y[i] / terms : tallies[i].shrunk_sum / terms / SHRINK;
    }
}

/* Adds term / terms to `mean`, and carries from the remainder whenever that makes a whole. */
static int64_t add_share(Type type, int64_t mean, int64_t term, Tally *tally)
{
    int64_t n = tally->terms;
    int64_t share =
        type == TYPE_UINT64 ? (int64_t)((uint64_t)term / (uint64_t)n) : term / n - (term % n < 0);
    tally->remainder += wrapping_subtract(term, wrapping_multiply(share, n));
    int64_t carry = tally->remainder / n;
    tally->remainder %= n;
    return wrapping_add(mean, wrapping_add(share, carry));
}

static void mean_of_integers(const Call *call, ScatterTarget *target_of, Tally *tallies)
{
    Type type = call->in[0]->type;
    const int64_t *x = input_integers(call, 0), *updates = input_integers(call, 2);
    int64_t *y = output_integers(call, 0);
    for (int64_t i = 0, count = tensor_count(call->in[0]); i < count; i++)
        y[i] = add_share(type, 0, x[i], &tallies[i]);
    for (int64_t u = 0, count = tensor_count(call->in[2]); u < count; u++) {
        int64_t i = target_of(call, u);
        y[i] = add_share(type, y[i], updates[u], &tallies[i]);
    }
}

void scatter_mean(const Call *call, ScatterTarget *target_of)
{
    Tally *tallies = call->scratch;
    for (int64_t i = 0, count = tensor_count(call->in[0]); i < count; i++)
        tallies[i] = (Tally){.terms = 1, .remainder = 0};
    for (int64_t u = 0, count = tensor_count(call->in[2]); u < count; u++)
        tallies[target_of(call, u)].terms++;

    if (type_is_float(call->in[0]->type))
        mean_of_reals(call, target_of, tallies);
    else
        mean_of_integers(call, target_of, tallies);
}

Status scatter_mean_prepare(Call *call)
{
    TRY(expect_type(call->in[0], TYPES_NUMBER, "for a mean, the data"));
    call->scratch_bytes = tensor_count(call->in[0]) * (int64_t)sizeof(Tally);
    call->kernel = NULL;
    return STATUS_OK;
}
