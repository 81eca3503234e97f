/* How much a file may ask of the importer. docs/limits.md states these. */
#ifndef KARAT_ONNX_LIMITS_H
#define KARAT_ONNX_LIMITS_H

enum {
    MAX_NESTING = 64,        /* subgraphs and function calls, one inside another */
    MAX_MESSAGE_DEPTH = 208, /* of protobuf: three for each subgraph, and a few for the last type */
    MAX_NODES = 1000000,     /* in all graphs, with functions inlined */
    MAX_VALUES = 2000000,    /* likewise */
    MAX_ATTRIBUTES = 256,    /* of one node */
    MAX_STRUCTURE_MIB = 512, /* the decoded messages of a file, weights aside */
    MAX_INLINED_MIB = 128    /* what calls of functions add, beyond the size of the file itself */
};

#endif
