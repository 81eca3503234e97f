/* The block formats of GGUF, the weight files of llama.cpp. */
#ifndef KARAT_OPS_PACKED_GGUF_H
#define KARAT_OPS_PACKED_GGUF_H

#include <stdint.h>

enum { MOST_BLOCK_ELEMENTS = 256 };

typedef struct {
    const char *name;    /* as ONNX spells it: "gguf:q4_0" */
    int elements, bytes; /* of one block */
    float (*decode)(const uint8_t *block, int element);
} BlockFormat;

/* NULL if there is none of that name. */
const BlockFormat *gguf_format(const char *name);

#endif
