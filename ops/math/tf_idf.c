/* TfIdfVectorizer: counts how often each n-gram of a fixed pool occurs in a row of tokens.
 *
 * An n-gram is n tokens at equal distances, with up to `max_skip_count` others between two. Mode TF
 * gives the counts, TFIDF multiplies each by a weight, and IDF first cuts them to 0 or 1. The
 * tokens are integers: Karat has no strings. */
#include <inttypes.h>

#include "core/operator.h"
#include "ops/interruption.h"
#include "ops/math/random.h"
#include "ops/nn/cost.h"

typedef enum { MODE_TF, MODE_IDF, MODE_TF_IDF } Weighting;

typedef struct {
    const int64_t *tokens; /* NULL in an empty slot of the table */
    int64_t length, step;
    int64_t output; /* where it is counted */
    double weight;
} Gram;

typedef struct {
    Gram *table; /* the pool, hashed with linear probing */
    int64_t slots;
    int64_t shortest, longest, most_skips;
    int64_t row_length, width; /* of the input and of the output */
    Weighting weighting;
} Vectorizer;

static bool same_tokens(const Gram *a, const Gram *b)
{
    bool same = a->length == b->length;
    for (int64_t i = 0; same && i < a->length; i++)
        same = a->tokens[i * a->step] == b->tokens[i * b->step];
    return same;
}

/* The slot that holds these tokens, or else the empty one where they belong. */
static Gram *find_slot(const Vectorizer *v, const Gram *gram)
{
    uint64_t hash = 0;
    for (int64_t i = 0; i < gram->length; i++)
        hash = random_branch(hash, (uint64_t)gram->tokens[i * gram->step]);
    int64_t slot = (int64_t)(hash % (uint64_t)v->slots);
    while (v->table[slot].tokens && !same_tokens(&v->table[slot], gram))
        slot = (slot + 1) % v->slots;
    return &v->table[slot];
}

static void count_grams(const Call *call, const int64_t *tokens, int64_t length, double *y)
{
    const Vectorizer *v = call->state;
    int64_t most_skips = length > 1 ? v->most_skips : 0; /* a lone token is counted once */
    for (int64_t step = 1; step <= most_skips + 1 && !must_stop_at(call, step, v->row_length);
         step++)
        for (int64_t start = 0; start + (length - 1) * step < v->row_length; start++) {
            const Gram *found = find_slot(v, &(Gram){.tokens = tokens + start, length, step});
            if (found->tokens)
                y[found->output] =
                    found->weight + (v->weighting == MODE_IDF ? 0 : y[found->output]);
        }
}

/* A task is one row. */
static void kernel(const Call *call, Tasks tasks)
{
    const Vectorizer *v = call->state;
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        double *y = output_reals(call, 0) + row * v->width;
        for (int64_t i = 0; i < v->width; i++)
            y[i] = 0;
        for (int64_t length = v->shortest; length <= v->longest; length++)
            count_grams(call, input_integers(call, 0) + row * v->row_length, length, y);
    }
}

/* The pool lists all its 1-grams, then its 2-grams, and so on; ngram_counts has where each begin.
 */
static Status read_pool(Call *call, Vectorizer *v)
{
    IntList pool = attribute_ints(call, "pool_int64s"),
            starts = attribute_ints(call, "ngram_counts");
    IntList outputs = attribute_ints(call, "ngram_indexes");
    FloatList weights = attribute_floats(call, "weights");
    REQUIRE(pool.present, "integer tokens need the attribute \"pool_int64s\"");
    REQUIRE(weights.count == 0 || weights.count == outputs.count,
            "weights and ngram_indexes differ in length");
    v->longest = min_int(v->longest, starts.count);
    v->slots = 2 * outputs.count + 1;
    TRY_ALLOCATE(v->table, pool_allocate(&call->pool, v->slots, sizeof(Gram)));

    int64_t index = 0;
    for (int64_t length = 1; length <= starts.count; length++) {
        int64_t at = starts.values[length - 1];
        int64_t end = length < starts.count ? starts.values[length] : pool.count;
        REQUIRE(at >= 0 && at <= end && end <= pool.count && (end - at) % length == 0,
                "ngram_counts does not divide the pool into whole n-grams");
        for (; at < end; at += length, index++) {
            REQUIRE(index < outputs.count, "the pool has more n-grams than ngram_indexes");
            bool weighted = weights.count > 0 && v->weighting != MODE_TF;
            Gram gram = {pool.values + at, length, 1, outputs.values[index],
                         weighted ? weights.values[index] : 1};
            *find_slot(v, &gram) = gram;
        }
    }
    for (int64_t i = 0; i < outputs.count; i++) {
        REQUIRE(outputs.values[i] >= 0 && outputs.values[i] < MAX_ELEMENTS,
                "ngram_indexes holds %" PRId64, outputs.values[i]);
        v->width = max_int(v->width, outputs.values[i] + 1);
    }
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    static const char *const weightings[] = {"TF", "IDF", "TFIDF", NULL};
    int weighting;
    TRY(attribute_choice(call, "mode", weightings, &weighting));
    TRY(expect_rank(call->in[0], 1, 2, "the input"));
    Shape shape = call->in[0]->shape;
    int64_t row_length = shape.dims[shape.rank - 1];

    Vectorizer *v = call->state;
    *v = (Vectorizer){.shortest = attribute_int(call, "min_gram_length", 0),
                      .longest = attribute_int(call, "max_gram_length", 0),
                      .most_skips = min_int(attribute_int(call, "max_skip_count", 0), row_length),
                      .row_length = row_length,
                      .weighting = (Weighting)weighting};
    REQUIRE(v->shortest >= 1 && v->shortest <= v->longest,
            "min_gram_length must be from 1 to max_gram_length");
    REQUIRE(v->most_skips >= 0, "max_skip_count is negative");
    TRY(read_pool(call, v));

    shape.dims[shape.rank - 1] = v->width;
    TRY(shape_check(&shape));
    set_output(call, 0, TYPE_FLOAT32, &shape);
    call->task_count = shape_product(&shape, 0, shape.rank - 1);
    enum { CYCLES_PER_TOKEN = 30 }; /* to look one token of an n-gram up */
    call->task_cost = v->width + task_cost_of(row_length, CYCLES_PER_TOKEN * v->longest);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "TfIdfVectorizer",
     .since = 9,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_SIGNED,
     .elements = ELEMENTS_WIDE,
     .state_size = sizeof(Vectorizer),
     .prepare = prepare,
     .kernel = kernel},
};
OPERATOR_FILE(tf_idf, operators);
