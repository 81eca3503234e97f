/* What a graph's operators say about how to use it. An `op_type` also matches its QLinear twin. */
#ifndef KARAT_API_VISION_GRAPH_HINTS_H
#define KARAT_API_VISION_GRAPH_HINTS_H

#include <stdbool.h>

#include "api/karat.h"

bool graph_has(const karat_model *model, const char *op_type);

bool has_input(const karat_model *model, const char *name);

/* Whether such a node comes before the first layer with weights. */
bool stem_has(const karat_model *model, const char *op_type);

/* Whether such a node takes `value` as its first input. */
bool is_read_by(const karat_model *model, const char *value, const char *op_type);

/* Whether such a node lies between the last layers with weights and `value`. */
bool tail_has(const karat_model *model, const char *value, const char *op_type);

/* Whether one of those last layers is a Conv, a Gemm or a MatMul with this many output channels. */
bool tail_starts_with_channels(const karat_model *model, const char *value, int channels);

#endif
