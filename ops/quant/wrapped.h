/* A quantised operator is a float operator between two conversions. This runs the float operator
 * inside it, in float64, so that its checks, shapes and loops are written only once. */
#ifndef KARAT_OPS_QUANT_WRAPPED_H
#define KARAT_OPS_QUANT_WRAPPED_H

#include "ops/contrib/respelled.h"
#include "ops/quant/quantize.h"

enum { ABSENT = MANY }; /* an input index that no node has */

/* What the float operator is given. */
typedef enum {
    OPERAND_PLAIN,       /* the input as it is: a condition, a mask, a float bias */
    OPERAND_DEQUANTIZED, /* (q - zero_point) * scale */
    OPERAND_CENTERED,    /* q - zero_point: whole numbers, so sums of their products are exact */
    OPERAND_DYNAMIC      /* the same, of a float input after DynamicQuantizeLinear */
} OperandKind;

typedef struct {
    OperandKind kind;
    int values, scale, zero_point;    /* indices of the node's inputs */
    Quantization scales, zero_points; /* PER_TENSOR unless operand_per_line finds more */
    DynamicRange range;               /* of OPERAND_DYNAMIC, in the latest run */
    int64_t offset;                   /* in the scratch */
} Operand;

#define OPERAND(operand_kind, values_input, scale_input, zero_point_input)                \
    {                                                                                     \
        .kind = OPERAND_##operand_kind, .values = (values_input), .scale = (scale_input), \
        .zero_point = (zero_point_input)                                                  \
    }
#define PLAIN_OPERAND(input) OPERAND(PLAIN, input, ABSENT, ABSENT)

/* Lets the scale and the zero point each be a vector along `axis`, or have the operand's shape with
 * a 1 at `summed_axis`. Both axes may count from the end; an operand of rank 1 has neither. */
Status operand_per_line(const Call *call, Operand *operand, int axis, int summed_axis);

/* The scale of one element; 1 if the operand has none. For kernels. */
double operand_scale(const Call *call, const Operand *operand, int64_t element);

/* The state of such an operator begins with this. When its kernel starts,
 * output_reals holds the float operator's results, for the kernel to finish. */
typedef struct {
    Operand *operands; /* the inputs of the float operator */
    int operand_count;
    int scale, zero_point; /* the inputs that quantise output 0; `scale` is ABSENT if none do */

    /* If the node is channels-last, this runs it again channels-first, and the rest is not used. */
    Respelled *channels_first;

    Node node;  /* has the float operator's attributes */
    Call inner; /* its `state` is the float operator's geometry */
    int64_t workspace_offset, *output_offsets;
} Wrapped;

/* The steps of prepare. The first copies the operands and the node, which the caller may then
 * refine. The second sets the outputs, with `type` for every float. The third makes output 0 a
 * quantised one, of the type of its zero point, or without one of `type`. */
Status wrapped_begin(Call *call, const Operand *operands, int count);
Status wrapped_prepare(Call *call, const char *domain, const char *name, int opset, Type type);
Status wrapped_quantize_output(Call *call, int scale, int zero_point, Type type);

Status wrapped_run(const Call *call);

/* The fields that every such Operator has. */
#define WRAPPED(State) .elements = ELEMENTS_REAL, .state_size = sizeof(State), .run = wrapped_run

/* Quantises `count` real results in place, if output 0 is a quantised one. */
void wrapped_quantize(const Call *call, double *y, int64_t count);

#endif
