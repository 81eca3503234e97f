/* Tensors to and from their ONNX messages. */
#ifndef KARAT_ONNX_TENSOR_H
#define KARAT_ONNX_TENSOR_H

#include "core/tensor.h"
#include "onnx/external.h"

/* Where the data of decoded messages lies. */
typedef struct {
    Buffer *storage;         /* of the input of wire_decode; NULL has all data copied */
    ExternalFiles *external; /* NULL refuses external data */
} TensorSource;

/* A large tensor stays in its file, aligned or not. A failure leaves `tensor` zeroed. */
Status onnx_read_tensor(const Onnx__Tensor *proto, TensorSource source, Tensor *tensor);
Status onnx_read_sparse_tensor(const Onnx__SparseTensor *proto, TensorSource source, Tensor *dense);

/* A message for wire_encode. It lives in `pool`, and borrows the tensor's data and the name. */
Status onnx_write_tensor(const Tensor *tensor, const char *name, Pool *pool, Onnx__Tensor **proto);

#endif
