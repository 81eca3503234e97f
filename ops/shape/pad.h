#ifndef KARAT_OPS_SHAPE_PAD_H
#define KARAT_OPS_SHAPE_PAD_H

#include "core/tensor.h"

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } PadMode;

/* The state of Pad, Tile and CenterCropPad. */
typedef struct {
    PadMode mode;
    int64_t before[MAX_RANK], after[MAX_RANK]; /* for each axis; a negative amount crops */
    double value;  /* for PAD_CONSTANT, unless the node has input 2, which then gives it */
    int last_axis; /* the last that changes; 0 if none does */
} Pad;

#endif
