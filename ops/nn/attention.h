/* The core of attention, for Attention and for the variants of other domains.
 *
 * The order of summation: a score starts at +0 and adds its products in the order of the features,
 * and is then multiplied by the scale. An output starts at +0 and adds key by key. */
#ifndef KARAT_OPS_NN_ATTENTION_H
#define KARAT_OPS_NN_ATTENTION_H

#include "ops/nn/heads.h"

/* The three steps for one query. `keys` and `values` point to token 0 of a head. */

/* scores[j] = scale * (query . key j) */
void attention_scores(const double *query, const double *keys, const Heads *layout, double scale,
                      double *scores);

/* Softmax, in place. A row with nothing but minus infinity becomes zeros. */
void attention_weights(double *scores, int64_t count);

/* output = sum over j of weights[j] * value j. A value whose weight is zero is not read. */
void attention_mix(const double *weights, const double *values, const Heads *layout,
                   double *output);

enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MASK,
    ATTENTION_PAST_KEY,
    ATTENTION_PAST_VALUE,
    ATTENTION_KEY_COUNTS
}; /* inputs */

#define NO_WINDOW (2 * MAX_ELEMENTS) /* reaches past every key */

/* The state of Attention. */
typedef struct {
    Heads query, new_key, new_value, output;
    Heads key, value; /* what is attended to: the new ones, or with a cache the present outputs */
    bool cached;
    int64_t past_tokens;
    double scale, softcap;
    bool causal;
    int64_t left_window, right_window; /* how many keys a query sees on each side of its own */
    int64_t shown_stage;               /* qk_matmul_output_mode */

    /* The mask, broadcast to (batch, heads, queries, mask_keys). It hides all later keys. */
    int64_t mask_steps[4], mask_keys;
} Attention;

static inline bool has_sliding_window(const Attention *attention)
{
    return attention->left_window != NO_WINDOW || attention->right_window != NO_WINDOW;
}

#endif
