/* Part of a graph, back as an ONNX file. */
#ifndef KARAT_ONNX_EXPORT_H
#define KARAT_ONNX_EXPORT_H

#include "core/runtime.h"

typedef struct {
    const Graph *graph;
    const int *nodes;
    int node_count;

    /* The values that the nodes start from: those with an identity become initializers, and the
     * others inputs of that type and shape. */
    const Binding *starts;
    int start_count;
    Binding output;
} GraphPart;

/* Pass `*bytes` to memory_free. */
Status export_model(const GraphPart *part, int64_t ir_version, const char *karat_version,
                    void **bytes, size_t *size);

#endif
