/* Overflows of float16 that no tensor between the nodes shows. */
#ifndef KARAT_API_DIFF_OVERFLOW_H
#define KARAT_API_DIFF_OVERFLOW_H

#include "core/graph.h"

/* Whether the node squares its input, to find a variance or a length. */
bool is_norm(const Node *node);

typedef struct {
    const char *place; /* as karat_loss.overflow; NULL if there is none */
    double size;
} Overflow;

/* In a weight, or inside a norm. The node has run on inputs of these shapes. */
Overflow find_hidden_overflow(const Node *node, const Tensor *inputs);

#endif
