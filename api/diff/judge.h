/* What judge.c, which goes through the dump, shares with ladder.c, which explains one tensor. */
#ifndef KARAT_API_DIFF_JUDGE_H
#define KARAT_API_DIFF_JUDGE_H

#include "api/diff/diff.h"

/* What has happened to a value since the nearest dumped tensors. */
enum {
    NOISY = 1,
    DECIDED = 2,    /* noise met a step function; a few samples cannot try all its outcomes */
    DRAWN = 4,      /* from random numbers, of which theirs are others */
    SPOILED = 8,    /* made from a tensor of theirs that overflowed or could not be used */
    SAMPLED = 16,   /* read from an image at computed coordinates */
    SUMMED = 32,    /* by a long sum */
    QUANTIZED = 64, /* by nodes of the graph */
    SEVERAL = 256,  /* more than one product has had a part in it */
    BLURRED = 128   /* a product's factor is not known to the last bit */
};

typedef struct {
    unsigned flags;
    int nodes, layers;   /* on the longest path: those that compute, and the products among them */
    const Node *product; /* the latest, or NULL */
} History;

/* What is known of their arithmetic. */
typedef struct {
    int precision;  /* as in karat_diff */
    unsigned seen;  /* a bit for each arithmetic that a tensor has given evidence of */
    RoundMode mode; /* the one that last repeated their tf32 */
} Evidence;

/* A dumped tensor on trial. Its tensors are float64, and of one shape. */
typedef struct {
    karat_diff *diff;
    Evidence *evidence;
    Dumped *dumped;
    const Node *node; /* NULL for a value that the run starts from */
    History history;
    Tensor theirs, exact;
    double slack;
    bool is_real; /* it is rounded to a float type, and not to whole numbers */
} Case;

/* How it fares under one explanation. */
typedef struct {
    Explanation explanation;
    Standard standard; /* the band is left out where it passes with ease */
    Assessment assessment;
    double clipped; /* see karat_diff_tensor_info */
    bool passes;
    bool unsteady; /* noise changed a shape, or made a node fail */
} Finding;

/* weigh.c: the value that the segment gives in a manner, in float64. It is zeroed if the segment
 * fails on these numbers, or gives another shape than `exact` has. */
Status replay_case(const Case *own, const Manner *manner, Tensor *result);

/* Whether it is within its own last rounding, which takes no replay to tell. */
bool weigh_quickly(const Case *own, int arithmetic, Finding *finding);

/* Holds it to the noise of an arithmetic. Release the standard whatever the result. */
Status weigh(const Case *own, int arithmetic, bool habits, Finding *finding);

/* Whether the drift counts. In float32, honest kernels differ too much for that. */
static inline bool is_coarse(int arithmetic)
{
    return arithmetic >= AS_TF32 && arithmetic != AS_QDQ;
}

/* Their error in units of the noise, both as RMS values. */
static inline double excess_of(const Finding *finding)
{
    return ratio(finding->assessment.error, finding->assessment.noise);
}

/* ladder.c: the narrowest explanation that fits, or else the one that it is a bug under. Release
 * the standard whatever the result. */
Status explain(const Case *own, Finding *finding);

#endif
