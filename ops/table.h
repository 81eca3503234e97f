/* The table of all operators. */
#ifndef KARAT_OPS_TABLE_H
#define KARAT_OPS_TABLE_H

#include "core/operator.h"

enum { NEWEST_OPSET = 29 }; /* of ai.onnx */

/* The operator that `name` means at `opset` of `domain` ("" for ai.onnx), or NULL. */
const Operator *operator_find(const char *domain, const char *name, int opset);

/* All operator files; the list ends with NULL. */
extern const OperatorFile *const operator_files[];

#endif
