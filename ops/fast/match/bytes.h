/* What lies between the roundings of a quantised graph.
 *
 * A quantiser puts QuantizeLinear and DequantizeLinear around every operator, so SiLU becomes
 * Q, DQ, Sigmoid, Q, DQ, Mul, Q. But any function of one byte is a table of 256 entries, however
 * many nodes spell it. The reference kernels fill the table, so it gives the results of `exact`. */
#ifndef KARAT_OPS_FAST_MATCH_BYTES_H
#define KARAT_OPS_FAST_MATCH_BYTES_H

#include "ops/fast/match/quantized.h"

enum { MOST_TABLE_NODES = 24 }; /* GELU, spelled out with all its roundings, has 15 */

/* Elementwise nodes that lead from the 8-bit value `input` to the 8-bit value `output`. With no
 * nodes the two are the same. */
typedef struct {
    const Call *nodes[MOST_TABLE_NODES];
    int count, input, output;
    bool shares_first; /* others may read the result of the first node, so it is not absorbed */
} ByteFunction;

/* The longest that takes in every reader of `value`, and whose insides nothing else reads. */
ByteFunction byte_function_after(const Plan *plan, int value);

/* The longest that begins with a postponed DequantizeLinear and then `call`. */
ByteFunction byte_function_from(const Plan *plan, const Call *call);

void byte_function_absorb(Plan *plan, const ByteFunction *function);

/* Indices and entries count from the lowest value of their type. NULL if it has no nodes. */
Status byte_function_table(Plan *plan, const ByteFunction *function, const uint8_t **table);

/* ---- Into bytes, and back */

/* A QuantizeLinear, and the function that follows it. */
typedef struct {
    const Call *quantize;
    Quantized target;
    ByteFunction function;
} Narrowing;

/* Whether such a one is all that reads `value`. */
bool match_narrowing(const Plan *plan, int value, Narrowing *narrowing);

/* Absorbs the nodes, and has the epilogue do their work for an output stored as epilogue->type. */
Status narrowing_plan(Plan *plan, const Narrowing *narrowing, Epilogue *epilogue);

/* A Narrowing, and a DequantizeLinear that brings its result back to float32. */
typedef struct {
    Narrowing narrowing;
    const Call *dequantize; /* NULL if there is no round trip */
    Quantized source;
} RoundTrip;

bool match_round_trip(const Plan *plan, int value, RoundTrip *trip);
void round_trip_absorb(Plan *plan, const RoundTrip *trip);
Status round_trip_rounding(Plan *plan, const RoundTrip *trip, Rounding *rounding);

#endif
