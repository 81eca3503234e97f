/* Twins of the heavy reference kernels: vector code that gives the same bits.
 *
 * A twin keeps the reference's operations and their order for each output, and gains by working on
 * many outputs at once and by widening a cache-sized piece at a time. ISA_PORTABLE has none. */
#ifndef KARAT_OPS_TWINS_TWINS_H
#define KARAT_OPS_TWINS_TWINS_H

#include "core/operator.h"

/* For Backend.choose_twin. */
Status choose_twin(Call *call);

/* Each takes the calls that it recognises, and leaves others alone. */
void choose_conv_twin(Call *call);
void choose_deform_conv_twin(Call *call);
void choose_matmul_twin(Call *call);
void choose_elementwise_twin(Call *call);
void choose_random_twin(Call *call);

/* Has the kernel see its tensors as stored, if all are float32 or float64. Returns whether so. */
bool use_stored_floats(Call *call);

/* A tensor as the kernel sees it: float32 or float64, in either kind of call. */
typedef struct {
    void *data; /* NULL for an input that is left out */
    Type type;
} Floats;

Floats input_floats(const Call *call, int index);
Floats output_floats(const Call *call);

static inline Floats floats_from(Floats floats, int64_t index)
{
    return (Floats){(char *)floats.data + index * (floats.type == TYPE_FLOAT32 ? 4 : 8),
                    floats.type};
}

static inline double float_at(Floats floats, int64_t index)
{
    return floats.type == TYPE_FLOAT32 ? ((const float *)floats.data)[index]
                                       : ((const double *)floats.data)[index];
}

/* ---- What each instruction set provides: see kernels/twins.c */

enum {
    TWIN_ROWS = 6,      /* the micro-kernel's MR: its sums then fill most of the vector registers */
    BLOCK_DEPTH = 128,  /* KC: a strip of B this deep stays in the first cache */
    BLOCK_COLUMNS = 192 /* NC: a multiple of every TwinKernels.strip (NR); B stays in the second */
};

/* Elements `to + i * to_step` of a row come from `from + i * from_step`, for i below `count`. */
typedef struct {
    int64_t count, to, to_step, from, from_step;
} Stretch;

typedef struct {
    int64_t strip; /* the columns of a tile */

    void (*widen)(double *row, Floats source, const Stretch *stretches, int64_t count);

    /* Rounds as round_elements does, to elements `step` apart. */
    void (*store)(Floats destination, int64_t step, const double *values, int64_t count);

    /* Spreads row k of a block over its strips, each of which is (BLOCK_DEPTH, strip). */
    void (*pack)(double *strips, int64_t strip_count, int64_t k, const double *row);

    /* sums (TWIN_ROWS, BLOCK_COLUMNS) += a (TWIN_ROWS, BLOCK_DEPTH) times the strips, by rising
     * depth. A fused multiply-add rounds as the reference does only if the products are `exact`. */
    void (*multiply)(double *sums, const double *a, const double *strips, int64_t strip_count,
                     int64_t depth, bool exact);

    /* In place, with room for `count` rounded up to a multiple of `strip`. */
    void (*exp)(double *x, int64_t count);
    void (*sigmoid)(double *x, int64_t count);
    void (*gelu)(double *x, int64_t count);
    void (*rough_log)(double *x,
                      int64_t count); /* of normal numbers, to a few units of the last place */
} TwinKernels;

extern const TwinKernels avx2_twins, avx512_twins, neon_twins, wasm_twins;

const TwinKernels *twin_kernels(const Call *call); /* or NULL */

#endif
