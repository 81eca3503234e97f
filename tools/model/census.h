/* What a model is made of: its operators, and the work of one run. */
#ifndef KARAT_TOOLS_MODEL_CENSUS_H
#define KARAT_TOOLS_MODEL_CENSUS_H

#include "tools/model/shapes.h"

typedef struct {
    const karat_node_info *example;
    size_t nodes;
} OperatorUse;

/* The operators of the main graph, the commonest first. The list goes to free(). */
OperatorUse *count_operators(const karat_model *model, size_t *count);

/* The multiply-adds of one run. `shapes`, from read_shapes, has its open sizes settled. */
bool count_macs(karat_model *model, Shape *shapes, double *macs);

#endif
