/* The table of this instruction set's kernels. */
#include "ops/fast/kernels/declarations.h"

const Kernels KERNEL(kernels) = {
    .lanes = LANES,
    .panel_columns = {TILE_VECTORS * LANES, TILE_VECTORS *LANES, TILE_VECTORS *LANES},
    .product = {KERNEL(float_product), KERNEL(pair_product)},
    .narrow_product = {KERNEL(narrow_float_product), KERNEL(narrow_pair_product)},
    .winograd_input = {KERNEL(float_winograd_input), KERNEL(pair_winograd_input)},
    .winograd_output = {KERNEL(float_winograd_output), KERNEL(pair_winograd_output)},
    .finish = KERNEL(finish),
    .depthwise = KERNEL(depthwise),
    .max_pool = KERNEL(max_pool),
    .average_pool = KERNEL(average_pool),
    .blend = KERNEL(blend),
    .load = KERNEL(load_patch),
    .store = KERNEL(store_patch),
    .execute = KERNEL(execute),
    .transpose = KERNEL(transpose),
    .exponentials = KERNEL(exponentials),
    .scale_row = KERNEL(scale_row),
    .normalize_row = KERNEL(normalize_row),
    .sum_row = KERNEL(sum_row),
    .sum_columns = KERNEL(sum_columns),
    .extremes = KERNEL(extremes),
    .extreme_columns = KERNEL(extreme_columns),
    .unpack_strip = KERNEL(unpack_strip),
    .row_times_strip = KERNEL(row_times_strip),
};
