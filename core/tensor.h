/* Shapes and tensors. */
#ifndef KARAT_CORE_TENSOR_H
#define KARAT_CORE_TENSOR_H

#include "core/memory.h"
#include "core/types.h"

enum { MAX_RANK = 12 };

/* No tensor has more elements, with its zero dimensions counted as 1. Sizes in bytes, strides and
 * the sum of a few dimensions therefore fit in int64_t. */
#define MAX_ELEMENT_BITS (SIZE_MAX > UINT32_MAX ? 40 : 28) /* the bytes must fit in a size_t */
#define MAX_ELEMENTS ((int64_t)1 << MAX_ELEMENT_BITS)

typedef struct {
    int rank;
    int64_t dims[MAX_RANK];
} Shape;

/* A value in a graph. Most are dense row-major tensors. The others are
 *
 *   TYPE_SEQUENCE   `data` is an array of shape.dims[0] Tensors, owned by `storage`
 *   TYPE_NONE       an optional with nothing in it (a full optional is simply its content)
 *
 * A zeroed Tensor is "not there yet". Once made, a value never changes, so sharing is safe. */
typedef struct {
    Type type;
    Shape shape;
    void *data;      /* NULL while only the type and shape are known */
    Buffer *storage; /* holds a reference; NULL when `data` is borrowed */

    /* Not 0 for a constant: equal identities mean equal contents, in every process that opens the
     * same model. The importer gives each initializer identity_of_initializer(its ordinal). */
    uint64_t identity;
} Tensor;

static inline int64_t min_int(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_int(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t multiple)
{
    return divide_up(a, multiple) * multiple;
}

/* Fails on a negative dimension, or more than MAX_ELEMENTS. */
Status shape_check(const Shape *shape);
Status shape_append(Shape *shape, int64_t dim); /* fails beyond MAX_RANK */
bool shape_equal(const Shape *a, const Shape *b);
int64_t shape_count(const Shape *shape);
int64_t shape_product(const Shape *shape, int begin, int end); /* of dims[begin] to dims[end - 1] */

/* For messages: shape_text(&shape).text is "1x3x640x640", or "scalar". */
typedef struct {
    char text[MAX_RANK * 21];
} ShapeText;
ShapeText shape_text(const Shape *shape);

static inline int64_t tensor_count(const Tensor *tensor)
{
    return shape_count(&tensor->shape);
}

static inline size_t tensor_bytes(const Tensor *tensor)
{
    return (size_t)tensor_count(tensor) * type_size(tensor->type);
}

/* Checks the shape and allocates; the elements are not set. */
Status tensor_create(Tensor *tensor, Type type, const Shape *shape);

/* A sequence of `length` zeroed items, for the caller to fill with tensors that own their data. */
Status sequence_create(Tensor *sequence, int64_t length);

static inline Tensor *sequence_items(const Tensor *sequence)
{
    return sequence->data;
}

/* Another reference to the same data. */
Tensor tensor_share(const Tensor *tensor);

/* As tensor_share, but borrowed or unaligned data is copied, so the result may outlive anything. */
Status tensor_keep(const Tensor *tensor, Tensor *kept);

/* A new tensor with the elements converted (see convert_elements). */
Status tensor_convert(const Tensor *tensor, Type type, Tensor *converted);

/* Drops the reference and zeroes `tensor`. Harmless on a zeroed one. */
void tensor_release(Tensor *tensor);

/* Weights stay where the file has them, which may be at an odd address. Operators never see such
 * data: the executors copy or widen it first. */
bool tensor_is_aligned(const Tensor *tensor);

/* Element `index` of a tensor of any type. */
double tensor_real(const Tensor *tensor, int64_t index);
int64_t tensor_integer(const Tensor *tensor, int64_t index);

#endif
