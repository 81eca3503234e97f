/* The elements of tensors: making them up, converting them and summing them up. */
#ifndef KARAT_TOOLS_MODEL_VALUES_H
#define KARAT_TOOLS_MODEL_VALUES_H

#include "tools/model/shapes.h"

/* Reads a tensor as doubles, a block at a time. Start from `Block block = {0}`:
 *
 *     while (read_block(tensor, &block))
 *         use(block.values, block.count);
 */
typedef struct {
    int64_t first, count;
    double values[1024];
} Block;

bool read_block(const karat_tensor *tensor, Block *block);

/* The same bits on every machine. Floats lie between 0 and 1, and bytes cover their range. Other
 * integers are 0 or 1, which makes them fit for use as indices and masks. */
bool random_tensor(karat_type type, const Shape *shape, uint64_t seed, karat_tensor **tensor);

/* Whether both are floats or both are integers. Between kinds, a mismatch is more likely a mistake,
 * such as pixels that were never scaled. */
bool is_same_kind(karat_type a, karat_type b);

/* Replaces the tensor with one of `type`. Floats may round; a value out of range is an error. */
bool convert_tensor(karat_tensor **tensor, karat_type type);

/* The range and the mean are those of the finite elements, and NaN if there are none. */
typedef struct {
    double least, greatest, mean;
    int64_t nans, infinities;
} Statistics;

Statistics statistics_of(const karat_tensor *tensor);

#endif
