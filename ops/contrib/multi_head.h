/* What ONNX Runtime's attention operators share, once they have their queries, keys and values. */
#ifndef KARAT_OPS_CONTRIB_MULTI_HEAD_H
#define KARAT_OPS_CONTRIB_MULTI_HEAD_H

#include "core/operator.h"
#include "ops/nn/heads.h"

enum { QUERIES, KEYS, VALUES, PART_COUNT };

/* How the mask says which keys are padding. */
typedef enum {
    PADDING_NONE,
    PADDING_FROM_END,       /* the number of real keys in each sequence */
    PADDING_FROM_BOTH_ENDS, /* those numbers, and then the first real key of each */
    PADDING_BY_KEY,         /* (batch, keys), 0 for padding */
    PADDING_BY_QUERY        /* (batch, queries, keys) */
} PaddingForm;

typedef struct {
    Heads given[PART_COUNT];  /* the new tokens, as the operator has them */
    Heads joined[PART_COUNT]; /* in the scratch: unpacked, with the bias, and after the past */
    int64_t joined_start[PART_COUNT + 1];
    Heads output;
    int64_t past_tokens;
    double scale, mask_value;
    bool causal;
    PaddingForm padding;
    int mask_input, score_bias_input;
    int64_t score_bias_steps[2]; /* by sequence and by head */
} MultiHead;

/* The data of one run. All but `given` may be NULL; queries have no past and no present. */
typedef struct {
    const double *given[PART_COUNT], *bias[PART_COUNT], *past[PART_COUNT];
    double *present[PART_COUNT];
    double *scores; /* (batch, heads, queries, keys), as they go into the softmax */
} MultiHeadData;

/* For a state that begins with a MultiHead whose `given`, `past_tokens` and two input numbers are
 * set. Does the rest, and sets output 0, of `type`. Adds to the multiply-adds, and takes the first
 * call->scratch_bytes of the scratch. */
Status multi_head_prepare(Call *call, Type type);

void multi_head_run(const Call *call, const MultiHeadData *data);

#endif
