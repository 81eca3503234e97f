/* The other runtime's tensors, and their places in our graph. */
#ifndef KARAT_API_DIFF_DUMP_H
#define KARAT_API_DIFF_DUMP_H

#include "api/diff/grid.h"
#include "api/karat.h"
#include "api/text.h"
#include "core/graph.h"

/* Why a tensor is undecided. */
typedef enum {
    DOUBT_NONE,
    DOUBT_COARSE, /* its segment is so long that a fault could hide in the noise */
    DOUBT_RANDOM, /* it is made from random numbers, of which theirs are others */
    DOUBT_TIPPED, /* rounding could tip a comparison, or change a shape */
    DOUBT_CLIPPED /* an NPU may have clipped a tensor that was not dumped */
} Doubt;

/* How a tensor was explained. */
typedef struct {
    int arithmetic;
    bool habits;    /* see Manner */
    bool replayed;  /* their very rounding was repeated */
    bool convicted; /* within the noise, but a known mistake gives it far better */
    bool biased;    /* within the noise, but not of its form */
    int coarser;    /* of a bug: an arithmetic past the given one that explains it, or 0 */
    double loss;    /* what the habits or the clipping cost, as a relative RMS error */
    Doubt doubt;
} Explanation;

typedef struct {
    const char *name;
    Tensor tensor;
    bool untyped; /* `tensor` is plain bytes, until the survey finds its type */
    int digits;   /* that it kept as text; 0 if it is binary */

    int value;            /* in the graph, or NO_VALUE */
    const char *left_out; /* why not, where that is more than an unknown name */
    bool by_likeness;     /* matched by more than its exact name, so perhaps wrongly */
    bool redundant;       /* a module's, and left out because another tensor says the same */

    bool reordered;   /* it came with its channels last */
    bool misshapen;   /* it has another shape than ours, and cannot stand in for it */
    bool overflows;   /* it has an Inf or NaN where the model in float64 has none */
    bool has_product; /* its segment has */
    bool computes;    /* its segment does more than move elements */
    bool folded;      /* it precedes a BatchNorm that the export folded into our Conv */

    /* AS_F16 or AS_BF16 if its values fit that type and the true ones do not, and otherwise AS_F32.
     * A mask, or integers times a power of two, fits them in any runtime: that is AS_F64. */
    int held;
    Grid grid;
    Tensor integers; /* as dumped, if they stand for floats at a scale that was not given */
    Tensor masked;   /* bool: where both sides hold an attention mask's "minus infinity" */
    Tensor stand_in; /* in the form that lets it take the place of ours */

    Explanation explanation;
    karat_diff_tensor_info info;
} Dumped;

typedef struct {
    const char *name; /* in the dump */
    int value;
} Alias;

typedef struct {
    Dumped *tensors;
    size_t count;
    Alias *aliases;
    size_t alias_count;
    Dumped **of_value; /* for each value of the graph; NULL where none is dumped */
    bool *has_value;   /* the same, as graph_mark_needed takes it */
} Dump;

/* Sets each tensor's `value`, and the lists by value, which go into `pool`. */
Status match_names(Dump *dump, const Graph *graph, Pool *pool);

/* Matches a tensor, unless the value is taken. */
void claim(Dump *dump, Dumped *dumped, int value, bool by_likeness);

static inline bool is_open(const Dumped *dumped)
{
    return dumped->value == NO_VALUE && !dumped->left_out;
}

/* Takes a match back. */
void leave_out(Dump *dump, Dumped *dumped, const char *reason);

#endif
