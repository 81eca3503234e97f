#include "tools/model/compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/model/values.h"

typedef struct {
    int64_t count, index; /* of the elements that differ, and of the worst */
    double excess, actual, expected;
} Mismatch;

static double float_distance(double actual, double expected)
{
    if (actual == expected || (isnan(actual) && isnan(expected)))
        return 0;
    return isfinite(actual) && isfinite(expected) ? fabs(actual - expected) : INFINITY;
}

/* Doubles cannot tell large 64-bit integers apart. */
static double wide_distance(const karat_tensor *actual, const karat_tensor *expected, int64_t index)
{
    uint64_t a, b;
    memcpy(&a, (const char *)karat_tensor_data(actual) + index * sizeof a, sizeof a);
    memcpy(&b, (const char *)karat_tensor_data(expected) + index * sizeof b, sizeof b);
    bool less = karat_tensor_type(actual) == KARAT_INT64 ? (int64_t)a < (int64_t)b : a < b;
    return (double)(less ? b - a : a - b);
}

static Mismatch find_mismatch(const karat_tensor *actual, const karat_tensor *expected,
                              Tolerance tolerance)
{
    karat_type type = karat_tensor_type(expected);
    double rtol = 0, atol = tolerance.atol;
    if (karat_type_is_float(type)) {
        Statistics range = statistics_of(expected);
        rtol = tolerance.rtol;
        atol += tolerance.peak_tol * fmax(0, fmax(-range.least, range.greatest));
    }
    Mismatch worst = {0};
    Block ours = {0}, theirs = {0};
    while (read_block(actual, &ours) && read_block(expected, &theirs))
        for (int64_t i = 0; i < ours.count; i++) {
            double value = ours.values[i], wanted = theirs.values[i];
            double distance = type == KARAT_INT64 || type == KARAT_UINT64
                                  ? wide_distance(actual, expected, ours.first + i)
                                  : float_distance(value, wanted);
            double excess = isinf(distance) ? distance : distance - (atol + rtol * fabs(wanted));
            worst.count += excess > 0;
            if (excess > worst.excess)
                worst = (Mismatch){worst.count, ours.first + i, excess, value, wanted};
        }
    return worst;
}

/* "[0, 3, 17]", to free. */
static char *position_text(const karat_tensor *tensor, int64_t index)
{
    char *text = format_text("[");
    int64_t stride = karat_tensor_count(tensor);
    for (int axis = 0; axis < karat_tensor_rank(tensor); axis++) {
        stride /= karat_tensor_dims(tensor)[axis];
        append_text(&text, "%s%" PRId64, axis ? ", " : "", index / stride);
        index %= stride;
    }
    append_text(&text, "]");
    return text;
}

static bool elements_match(const karat_tensor *actual, const karat_tensor *expected,
                           Tolerance tolerance)
{
    ShapeText ours = shape_text(karat_tensor_rank(actual), karat_tensor_dims(actual));
    ShapeText theirs = shape_text(karat_tensor_rank(expected), karat_tensor_dims(expected));
    if (strcmp(ours.text, theirs.text) != 0)
        return fail("the shape is %s, and %s was expected", ours.text, theirs.text);

    Mismatch worst = find_mismatch(actual, expected, tolerance);
    if (worst.count == 0)
        return true;
    char *position = position_text(expected, worst.index);
    set_error("%" PRId64 " of %" PRId64 " elements differ; the worst, at %s, is %.9g, and %.9g was "
              "expected",
              worst.count, karat_tensor_count(expected), position, worst.actual, worst.expected);
    free(position);
    return false;
}

bool tensors_match(const karat_tensor *actual, const karat_tensor *expected, Tolerance tolerance)
{
    karat_type ours = karat_tensor_type(actual), theirs = karat_tensor_type(expected);
    if (ours != theirs &&
        !(tolerance.any_float_type && karat_type_is_float(ours) && karat_type_is_float(theirs)))
        return fail("the type is %s, and %s was expected", karat_type_name(ours),
                    karat_type_name(theirs));
    if (ours == KARAT_NONE)
        return true;
    if (ours != KARAT_SEQUENCE)
        return elements_match(actual, expected, tolerance);

    int64_t count = karat_tensor_count(actual);
    if (count != karat_tensor_count(expected))
        return fail("the length is %" PRId64 ", and %" PRId64 " was expected", count,
                    karat_tensor_count(expected));
    for (int64_t i = 0; i < count; i++)
        if (!tensors_match(karat_tensor_item(actual, i), karat_tensor_item(expected, i), tolerance))
            return failed_in("item %" PRId64, i);
    return true;
}
