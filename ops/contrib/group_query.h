/* The shapes of GroupQueryAttention, and where the tokens of each sequence are. The formula is in
 * group_query_attention.c.
 *
 * A token's *position* counts from the start of its sequence. The sequences of a batch may differ
 * in length, and a cache may have more rows than they fill, so the positions come from seqlens_k
 * in each run. Only the rows of the present come from total_sequence_length, in prepare. */
#ifndef KARAT_OPS_CONTRIB_GROUP_QUERY_H
#define KARAT_OPS_CONTRIB_GROUP_QUERY_H

#include "ops/nn/heads.h"
#include "ops/nn/rotation.h"

enum {
    GQA_QUERY,
    GQA_KEY,
    GQA_VALUE,
    GQA_PAST_KEY,
    GQA_PAST_VALUE,
    GQA_LAST_POSITIONS, /* seqlens_k: the length of each sequence after this run, less one */
    GQA_TOTAL_LENGTH,
    GQA_COSINES,
    GQA_SINES,
    GQA_POSITION_IDS,
    GQA_BIAS,
    GQA_HEAD_SINK,
    GQA_KEY_SCALE,
    GQA_VALUE_SCALE,
    GQA_QUERY_NORM,
    GQA_KEY_NORM,
    GQA_QUERY_COUNTS, /* query_seqlens */
    GQA_BLOCK_ROWS,   /* only SparseAttention, which runs this operator inside it, has these two */
    GQA_BLOCK_COLUMNS
}; /* inputs */

enum { GQA_PRESENT_KEY = 1, GQA_PRESENT_VALUE, GQA_SCORES }; /* outputs */

typedef enum { SHOW_NOTHING, SHOW_SCORES, SHOW_WEIGHTS } ShownScores; /* in GQA_SCORES */

/* The new queries, keys or values: which input has them, and from which of its elements on. With
 * packed QKV all three are in input 0. */
typedef struct {
    int input;
    int64_t start;
    Heads layout;
} NewTokens;

/* The state of GroupQueryAttention. */
typedef struct {
    NewTokens query, key, value; /* a layer that borrows another's cache has no new keys */
    Heads output;

    /* For keys and values alike; `tokens` is the number of rows. Without a past it is 0. */
    Heads past, present;
    int cache_bits;   /* 8 or 4 for a quantised cache, else 0. With 4, `size` counts bytes */
    bool per_channel; /* the scales of a quantised cache: one for each feature of each head */
    bool sliding;     /* the cache drops its oldest tokens when it is full */

    int64_t total_length;
    bool prompt; /* each sequence starts at position 0, and the past is not read */

    Rotation rotation;     /* of queries and new keys; it has no pairs without do_rotary */
    double scale, softcap; /* a softcap of 0 is none */
    bool causal;
    int64_t window; /* the most keys that a query sees, with its own; or 0 for no limit */
    bool sink;      /* the softmax has one more term: exp(head_sink[head]), or without it exp(0) */
    int64_t bias_steps[3]; /* by sequence, head and query. A column is a position */
    ShownScores shown;     /* the rows of GQA_SCORES have total_length columns */

    int64_t block_size; /* 0, unless this is a SparseAttention */
} GroupQuery;

/* One sequence in one run. The present holds the positions from `present_start` up to
 * `new_start + new_keys`, and then zeros. */
typedef struct {
    int64_t first_query;   /* the position of query 0 */
    int64_t queries;       /* later ones are padding, and give zeros */
    int64_t past_start;    /* the position in row 0 of the past; 0 unless the cache slides */
    int64_t present_start; /* likewise */
    int64_t new_start;     /* the position of new key 0. The earlier ones come from the past */
    int64_t new_keys;
    int64_t length; /* keys from this position on are padding, which no query sees */
} TokenSpan;

typedef struct {
    int64_t begin, end;
} PositionRange;

/* Fills the state and sets the outputs. The present is set even if the node does not list it. */
Status group_query_prepare(Call *call);

/* These three read the integer inputs as stored, in call->in[i]->data. After the first has passed,
 * every span lies within the caches and the bias, and every angle within its table. */
Status group_query_check(const Call *call);
TokenSpan group_query_span(const Call *call, int64_t batch);

/* The row of the cosines and sines for a new token. */
int64_t group_query_angle(const Call *call, const TokenSpan *span, int64_t batch, int64_t token);

/* The keys that query number `token` sees. There is at least one. */
static inline PositionRange group_query_visible(const GroupQuery *g, const TokenSpan *span,
                                                int64_t token)
{
    int64_t end = g->causal ? min_int(span->first_query + token + 1, span->length) : span->length;
    return (PositionRange){g->window > 0 ? max_int(end - g->window, 0) : 0, end};
}

#endif
