#ifndef KARAT_OPS_SHAPE_DROPOUT_H
#define KARAT_OPS_SHAPE_DROPOUT_H

#include "core/operator.h"

/* For a Dropout whose training_mode may be true, the operator with OP_RANDOM; otherwise NULL. The
 * usual Dropout lacks the flag, so that constants fold through it and a diff can judge it. */
const Operator *dropout_that_may_draw(const Graph *graph, const Node *node);

#endif
