/* Decodes protobuf that comes from a stranger.
 *
 * protobuf-c has no limit on depth or memory, copies every weight, and fails without a reason. So
 * one pass over the wire format goes first. It checks the structure, and writes a slim copy in
 * which unknown fields are gone and each `bytes` field holds a Span that points back into the
 * input. */
#ifndef KARAT_ONNX_WIRE_H
#define KARAT_ONNX_WIRE_H

#include "core/memory.h"
#include "onnx/schema.pb-c.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as ONNX stores them");

/* Bytes that belong to someone else. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Span;

/* The message lives in `pool`, and its `bytes` fields in `input`. */
Status wire_decode(const ProtobufCMessageDescriptor *type, Span input, Pool *pool,
                   ProtobufCMessage **message);

/* The contents of a `bytes` field of a message from wire_decode. */
Span wire_span(ProtobufCBinaryData field);

/* Encodes a message whose `bytes` fields hold real bytes. Pass `*bytes` to memory_free. */
Status wire_encode(const ProtobufCMessage *message, void **bytes, size_t *size);

#endif
