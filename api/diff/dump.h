/* The other runtime's tensors, and their places in our graph. */
#ifndef KARAT_API_DIFF_DUMP_H
#define KARAT_API_DIFF_DUMP_H

#include "api/karat.h"
#include "api/text.h"
#include "core/graph.h"

typedef struct {
    const char *name;
    Tensor tensor;
    bool untyped; /* `tensor` is plain bytes, until the survey finds its type */
    int digits;   /* that it kept as text; 0 if it is binary */

    int value;            /* in the graph, or NO_VALUE */
    const char *left_out; /* why not, where that is more than an unknown name */
    bool by_likeness;     /* matched by more than its exact name, so perhaps wrongly */

    bool reordered;   /* it came with its channels last */
    bool misshapen;   /* it has another shape than ours, and cannot stand in for it */
    bool overflows;   /* it has an Inf or NaN where the model in float64 has none */
    bool has_product; /* its segment has */

    /* Of float16 and bfloat16, those that hold all the true values. A mask, or integers times a
     * power of two, fits them in any runtime, and so says nothing of its precision. */
    TypeSet exact_in;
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

/* Takes a match back. */
void leave_out(Dump *dump, Dumped *dumped, const char *reason);

#endif
