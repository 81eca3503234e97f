/* Compares a result with its expected value, element by element. */
#ifndef KARAT_TOOLS_MODEL_COMPARE_H
#define KARAT_TOOLS_MODEL_COMPARE_H

#include <karat.h>
#include <stdbool.h>

/* A float may differ by atol + rtol * |expected| + peak_tol * (the largest finite |expected|).
 * An integer, which is often an index, may differ by atol alone. */
typedef struct {
    double rtol, atol, peak_tol;
    bool any_float_type; /* a float of one type may stand for one of another */
} Tolerance;

/* NaN matches only NaN, and an infinity only itself. The recorded error describes a mismatch. */
bool tensors_match(const karat_tensor *actual, const karat_tensor *expected, Tolerance tolerance);

#endif
