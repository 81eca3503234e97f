/* The int8 grid of a tensor from an NPU, whose scales are not in the graph. Dequantised values show
 * it: there are at most 256 of them, evenly spaced. Every tensor here is float64. */
#ifndef KARAT_API_DIFF_GRID_H
#define KARAT_API_DIFF_GRID_H

#include "core/tensor.h"

typedef struct {
    double step, low, high; /* the ends are the furthest values that it holds */
} Steps;

typedef struct {
    int64_t count; /* 0 for no grid, 1 for the whole tensor, or one for each channel along axis 1 */
    Steps *steps;
} Grid;

/* `unit` is that of the rounding that the values have had since they were dequantised. */
Status find_grid(const Tensor *tensor, double unit, Pool *pool, Grid *grid);

static inline const Steps *steps_at(const Grid *grid, const Shape *shape, int64_t index)
{
    return grid->count == 1
               ? grid->steps
               : &grid->steps[index / shape_product(shape, 2, shape->rank) % grid->count];
}

/* Clamps `expected` to each end that can be the end of an 8-bit range. Gives the share of the
 * elements that moved by more than a step, and the relative RMS error that this makes. */
void clip_to_grid(const Grid *grid, const Tensor *expected, double *share, double *loss);

/* The correlation of integers with the values that they may stand for. */
double integer_fit(const Tensor *integers, const Tensor *expected);

/* Replaces integers by floats, at the scale and the zero point that bring them nearest to
 * `expected`, and sets their grid. */
Status fit_integers(const Tensor *integers, const Tensor *expected, Pool *pool, Grid *grid);

#endif
