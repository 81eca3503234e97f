/* Writes version 1 of NumPy's .npy format, for bundles and for the command. */
#ifndef KARAT_API_GOLDEN_NPY_H
#define KARAT_API_GOLDEN_NPY_H

#include "api/internal.h"

typedef struct {
    char header[128 + MAX_RANK * 32];
    size_t header_size;
    Tensor elements; /* release it */
} NpyFile;

/* `flags` are those of karat_tensor_write_npy. */
Status npy_encode(const Tensor *tensor, unsigned flags, NpyFile *file);

#endif
