/* Running a node with its floats in another type than the model gives them.
 *
 * Only what varies with the model's inputs changes type. Constants, and sizes worked out from
 * shapes, are computed as the model types them, and converted where they meet a value that varies.
 * Under any precision but the model's, a result of that kind carries an identity, which marks it.
 */
#ifndef KARAT_CORE_PRECISION_H
#define KARAT_CORE_PRECISION_H

#include "core/call.h"

/* call_begin and call_compute. The inputs may be unaligned. Release the call even after a failure.
 */
Status call_at_precision(Call *call, Runtime *runtime, const Node *node, const Tensor *inputs,
                         Precision precision, Buffer **workspace);

/* A value as callers get it, which may outlive anything. Its floats are float64 under
 * PRECISION_F64, and float32, which holds them exactly, under the other precisions. */
Status precision_export(Precision precision, const Tensor *value, Tensor *exported);

#endif
