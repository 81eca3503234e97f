/* Activations, binary operators and Softmax. The reference widens a whole tensor, computes, and
 * rounds it again; these do the same to a piece that stays in the cache. */
#include <string.h>

#include "ops/math/activation.h"
#include "ops/math/binary.h"
#include "ops/nn/softmax.h"
#include "ops/twins/twins.h"

enum { PIECE = 512 }; /* a multiple of every TwinKernels.strip */

static void widen_piece(const TwinKernels *kernels, double *piece, Floats source, int64_t first,
                        int64_t step, int64_t count)
{
    kernels->widen(piece, source,
                   &(Stretch){.count = count, .to_step = 1, .from = first, .from_step = step}, 1);
}

static void activation_twin(const Call *call, Tasks tasks)
{
    const TwinKernels *kernels = twin_kernels(call);
    const Activation *activation = call->state;
    void (*in_place)(double *, int64_t) = node_is(call->node, "Sigmoid")     ? kernels->sigmoid
                                          : activation->function == gelu_erf ? kernels->gelu
                                                                             : NULL;
    double x[PIECE] = {0};
    for (int64_t first = tasks.begin; first < tasks.end; first += PIECE) {
        int64_t count = min_int(PIECE, tasks.end - first);
        widen_piece(kernels, x, input_floats(call, 0), first, 1, count);
        if (in_place)
            in_place(x, count);
        for (int64_t i = 0; !in_place && i < count; i++)
            x[i] = activate(activation, x[i]);
        kernels->store(floats_from(output_floats(call), first), 1, x, count);
    }
}

static void binary_twin(const Call *call, Tasks tasks)
{
    const TwinKernels *kernels = twin_kernels(call);
    const Binary *binary = call->state;
    double operands[2][PIECE], y[PIECE];
    for (Run run; next_run(&binary->loop, &tasks, &run);) {
        for (int64_t done = 0; done < run.length; done += PIECE) {
            Run piece = {.length = min_int(PIECE, run.length - done),
                         .step = {run.step[0] != 0, run.step[1] != 0}};
            for (int i = 0; i < 2; i++)
                widen_piece(kernels, operands[i], input_floats(call, i),
                            run.offset[i] + done * run.step[i], run.step[i],
                            run.step[i] ? piece.length : 1);
            binary->apply(y, operands[0], operands[1], &piece);
            kernels->store(floats_from(output_floats(call), run.first + done), 1, y, piece.length);
        }
    }
}

/* The steps of softmax_row. A task is one row. */
static void softmax_twin(const Call *call, Tasks tasks)
{
    const TwinKernels *kernels = twin_kernels(call);
    const SoftmaxRows *rows = call->state;
    int64_t length = rows->length;
    double *x = tasks.scratch;
    memset(x + length, 0, (size_t)kernels->strip * sizeof *x);
    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t start = row / rows->inner * length * rows->inner + row % rows->inner;
        widen_piece(kernels, x, input_floats(call, 0), start, rows->inner, length);
        double largest = x[0], total = 0;
        for (int64_t i = 1; i < length; i++)
            largest = x[i] > largest ? x[i] : largest;
#pragma omp simd
        for (int64_t i = 0; i < length; i++)
            x[i] -= largest;
        kernels->exp(x, length);
        for (int64_t i = 0; i < length; i++)
            total += x[i];
#pragma omp simd
        for (int64_t i = 0; i < length; i++)
            x[i] /= total;
        kernels->store(floats_from(output_floats(call), start), rows->inner, x, length);
    }
}

void choose_elementwise_twin(Call *call)
{
    if (call->kernel == activation_kernel && use_stored_floats(call)) {
        call->kernel = activation_twin;
    } else if (call->kernel == binary_kernel && use_stored_floats(call)) {
        call->kernel = binary_twin;
    } else if (node_is(call->node, "Softmax")) {
        use_stored_floats(call);
        const SoftmaxRows *rows = call->state;
        call->kernel = softmax_twin;
        call->task_scratch_bytes =
            (rows->length + twin_kernels(call)->strip) * (int64_t)sizeof(double);
    }
}
