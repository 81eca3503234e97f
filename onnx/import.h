/* From the bytes of an ONNX file to a Graph. Functions are inlined, and names become indices. No
 * node is bound to an operator yet. */
#ifndef KARAT_ONNX_IMPORT_H
#define KARAT_ONNX_IMPORT_H

#include "core/graph.h"
#include "onnx/external.h"

typedef struct {
    const char *key, *value;
} Metadata;

typedef struct {
    Graph graph;
    int64_t ir_version, model_version;
    int opset; /* of ai.onnx; 0 if the model imports none */
    const char *producer, *producer_version, *domain, *description;
    Metadata *metadata;
    size_t metadata_count;
    int64_t parameters; /* elements of all initializers */

    /* Kinds of value that the model uses and Karat cannot hold, such as "string tensors". If there
     * are any, the graph lacks those constants and must not run. */
    const char *unsupported[8];
    int unsupported_count;

    Pool pool;
} OnnxModel;

/* `model` starts zeroed. Release it after a failure too. */
Status onnx_import(Stored file, ExternalFiles *external, OnnxModel *model);
void onnx_release(OnnxModel *model);

#endif
