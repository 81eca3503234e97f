/* The .pb files of ONNX test data: one TensorProto, SequenceProto or OptionalProto. Nothing in such
 * a file says which of the three it is. */
#ifndef KARAT_ONNX_VALUE_FILE_H
#define KARAT_ONNX_VALUE_FILE_H

#include "onnx/tensor.h"

typedef enum { VALUE_FILE_TENSOR, VALUE_FILE_SEQUENCE, VALUE_FILE_OPTIONAL } ValueFile;

/* `value` owns its data, and the name lives in `scratch`. A failure leaves `value` zeroed. */
Status value_file_decode(Span bytes, ValueFile kind, Pool *scratch, Tensor *value,
                         const char **name);

/* Pass `*bytes` to memory_free. */
Status value_file_encode(const Tensor *value, const char *name, ValueFile kind, Pool *scratch,
                         void **bytes, size_t *size);

#endif
