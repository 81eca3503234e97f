/* HannWindow, HammingWindow and BlackmanWindow: weights that fade a frame in and out.
 *
 *     y[j] = a0 - a1 cos(2 pi j / n) + a2 cos(4 pi j / n)
 *
 * n is the size if the window is `periodic`, and one less if it is symmetric. A symmetric window of
 * one element, where that would divide by zero, is 1, as in NumPy. From opset 29, Hamming's a0 and
 * a1 are the attributes `alpha` and `beta`. */
#include "ops/math/arguments.h"
#include "ops/nn/cost.h"
#include "ops/signal/fft.h"

typedef struct {
    double a0, a1, a2;
} Cosines;

typedef struct {
    Cosines cosines;
    int64_t period; /* n */
} CosineWindow;

static void kernel(const Call *call, Tasks tasks)
{
    const CosineWindow *window = call->state;
    const Cosines *c = &window->cosines;
    int64_t n = window->period;
    for (int64_t j = tasks.begin; j < tasks.end; j++)
        output_reals(call, 0)[j] = n == 0 ? 1
                                          : c->a0 + c->a2 * root_of_unity(2 * j, n).real -
                                                c->a1 * root_of_unity(j, n).real;
}

static Status prepare(Call *call)
{
    Type type;
    Shape shape = {.rank = 1};
    TRY(attribute_type(call, "output_datatype", TYPE_FLOAT32, TYPES_NUMBER, &type));
    TRY(input_int(call, 0, "the size", &shape.dims[0]));
    TRY(shape_check(&shape));
    set_output(call, 0, type, &shape);
    CosineWindow *window = call->state;
    window->period = shape.dims[0] - !attribute_int(call, "periodic", 1);
    window->cosines = *(const Cosines *)call->node->op->details;
    if (node_is(call->node, "HammingWindow") && call->opset >= 29) {
        window->cosines.a0 = attribute_float(call, "alpha", 0.54F);
        window->cosines.a1 = attribute_float(call, "beta", 0.46F);
    }
    call->task_cost = 4 * CYCLES_SINE;
    return STATUS_OK;
}

#define COSINE_WINDOW(op_name, ...)                                                            \
    {                                                                                          \
        .name = (op_name), .since = 17, .inputs = {1, 1}, .outputs = {1, 1},                   \
        .types = TYPES_INTEGER, .elements = ELEMENTS_REAL, .state_size = sizeof(CosineWindow), \
        .details = &(const Cosines){__VA_ARGS__}, .prepare = prepare, .kernel = kernel         \
    }

static const Operator operators[] = {
    COSINE_WINDOW("HannWindow", 0.5, 0.5, 0),
    COSINE_WINDOW("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
    COSINE_WINDOW("BlackmanWindow", 0.42, 0.5, 0.08),
};
OPERATOR_FILE(cosine_window, operators);
