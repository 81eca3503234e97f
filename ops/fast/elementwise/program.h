/* Elementwise programs: several operators in one pass over memory. A block of each input is brought
 * into the first-level cache as floats, each instruction runs over the block, and the last result
 * is stored. */
#ifndef KARAT_OPS_FAST_ELEMENTWISE_PROGRAM_H
#define KARAT_OPS_FAST_ELEMENTWISE_PROGRAM_H

#include "ops/fast/lowering.h"

enum { MOST_INPUTS = MAX_LOOP_OPERANDS - 1, MOST_CONSTANTS = 16, MOST_INSTRUCTIONS = 40 };

/* The types that a program can read. */
#define TYPES_LOADABLE                                                                          \
    (TYPE_BIT(TYPE_FLOAT32) | TYPE_BIT(TYPE_FLOAT16) | TYPE_BIT(TYPE_BFLOAT16) |                \
     TYPE_BIT(TYPE_INT32) | TYPE_BIT(TYPE_INT16) | TYPE_BIT(TYPE_INT8) | TYPE_BIT(TYPE_UINT8) | \
     TYPE_BIT(TYPE_BOOL))

/* Starts zeroed. Each function that adds to it returns the slot of the new operand; the caller
 * keeps within the limits above. */
typedef struct {
    View inputs[MOST_INPUTS];
    float constants[MOST_CONSTANTS];
    Instruction code[MOST_INSTRUCTIONS];
    int input_count, constant_count, length;
} Program;

int program_input(Program *program, const View *view);
int program_constant(Program *program, double value);
int program_add(Program *program, Instruction instruction);

static inline int program_apply(Program *program, Operation operation, int x, int y)
{
    return program_add(program, (Instruction){.operation = operation, .operands = {x, y, x}});
}

/* (x - zero_point) * scale */
int program_dequantize(Program *program, int x, double scale, double zero_point);

/* The order in memory of the largest input, for an output of `shape`. */
Layout program_layout(const Program *program, const Shape *shape);

/* Adds the step that stores slot `result` in `output`, to whose shape the inputs broadcast. */
Status program_plan(Plan *plan, const Program *program, int result, const View *output,
                    const char *kernel);

#endif
