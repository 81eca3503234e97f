/* The equation of an Einsum, such as "bij,bjk->bik". */
#ifndef KARAT_OPS_MATH_EQUATION_H
#define KARAT_OPS_MATH_EQUATION_H

#include "core/operator.h"

/* Labels are numbers: first the axes that "..." stands for, then A to Z, then a to z. */
enum { LABEL_COUNT = MAX_RANK + 2 * 26 };

typedef uint64_t LabelSet;
_Static_assert(LABEL_COUNT <= 64, "a LabelSet has a bit for each label");

/* The label of each axis of one tensor. */
typedef struct {
    int rank;
    int labels[MAX_RANK];
} Term;

/* The state of Einsum begins with this. */
typedef struct {
    Term *inputs; /* in the call's pool */
    Term output;
    int64_t sizes[LABEL_COUNT]; /* an input may have 1 instead, and is then broadcast */
} Equation;

/* Reads the attribute "equation", and checks it against the shapes of the inputs. */
Status equation_read(Call *call, Equation *equation);

LabelSet term_labels(const Term *term);

#endif
