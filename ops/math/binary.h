/* What the operators that combine two tensors element by element have in common: broadcasting. */
#ifndef KARAT_OPS_MATH_BINARY_H
#define KARAT_OPS_MATH_BINARY_H

#include "ops/math/runs.h"

/* Applies a formula along one run. The arrays are whole tensors, of widened elements. */
typedef void BinaryRun(void *y, const void *a, const void *b, const Run *run);

/* Defines a BinaryRun that gives each output the value of `formula`, an expression in a and b. */
#define BINARY_RUN(name, Result, Operand, formula)                                  \
    static void name(void *y, const void *all_a, const void *all_b, const Run *run) \
    {                                                                               \
        const Run r = *run;                                                         \
        for (int64_t i = 0; i < r.length; i++) {                                    \
            Operand a = ((const Operand *)all_a)[r.offset[0] + i * r.step[0]];      \
            Operand b = ((const Operand *)all_b)[r.offset[1] + i * r.step[1]];      \
            ((Result *)y)[r.first + i] = (formula);                                 \
        }                                                                           \
    }

/* An operator's formula for each kind of element. Bool counts as unsigned. */
typedef struct {
    BinaryRun *real, *signed_integer, *unsigned_integer;
} BinaryFormula;

BinaryRun *binary_run_for(const BinaryFormula *formula, Type type);

/* The state of a binary operator. */
typedef struct {
    Loop loop; /* over the output; the operands are the two inputs */
    BinaryRun *apply;
} Binary;

/* The shape that `b` is read with. Until opset 7 an `axis` attribute may place it inside `a`. */
Status binary_aligned_shape(Call *call, Shape *b);

/* Sets the output, of `type`, and the state. `b` is the shape to read input 1 with. */
Status binary_prepare_with(Call *call, const Shape *b, Type type, BinaryRun *apply);

/* The usual prepare: two inputs of one type, an output of that type, and `formula`. */
Status binary_prepare_formula(Call *call, const BinaryFormula *formula);
Status binary_prepare(Call *call); /* with the operator's `details` as the formula */

void binary_kernel(const Call *call, Tasks tasks);

#define BINARY_OPERATOR(op_name, first_opset, type_set, prepare_function, ...)          \
    {                                                                                   \
        .name = (op_name), .since = (first_opset), .inputs = {2, 2}, .outputs = {1, 1}, \
        .types = (type_set), .elements = ELEMENTS_WIDE, .state_size = sizeof(Binary),   \
        .details = &(const BinaryFormula){__VA_ARGS__}, .prepare = (prepare_function),  \
        .kernel = binary_kernel                                                         \
    }

#endif
