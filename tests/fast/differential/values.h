/* Named tensors: making them, running a session on them, and comparing them. */
#ifndef KARAT_TESTS_VALUES_H
#define KARAT_TESTS_VALUES_H

#include <stdbool.h>

#include "karat.h"

enum { MOST_VALUES = 512 };

typedef struct {
    const char *names[MOST_VALUES];
    karat_tensor *tensors[MOST_VALUES];
    size_t count;
} Values;

/* The position of `name`, which is added if it is new. */
size_t values_place(Values *values, const char *name);
void values_release(Values *values); /* the names stay */

/* Random inputs in guarded memory. Where a size is named "3|5", `variant` 0 takes 3, 1 takes 5, 2
 * takes 6, and so on. Returns whether there is such a size. */
bool make_inputs(const karat_model *model, int variant, Values *inputs);

bool feed(karat_session *session, const Values *values);

/* Fills in the tensors of `values`. With `forms`, the session writes each into guarded memory of
 * the type and shape that it has there. */
bool compute(karat_session *session, Values *values, const Values *forms);

bool same_form(const karat_tensor *a, const karat_tensor *b);
bool same_bits(const karat_tensor *a, const karat_tensor *b);

typedef struct {
    double largest; /* infinite where just one of the two is NaN */
    double peak;    /* the largest finite magnitude that was expected */
    int64_t count, worst;
} Difference;

Difference difference(const karat_tensor *actual, const karat_tensor *expected);

#endif
