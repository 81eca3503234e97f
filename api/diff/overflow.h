/* Overflows of float16 that no tensor between the nodes shows. */
#ifndef KARAT_API_DIFF_OVERFLOW_H
#define KARAT_API_DIFF_OVERFLOW_H

#include "core/graph.h"

/* Whether the node squares its input, to find a variance or a length. */
bool is_norm(const Node *node);

/* The largest of those squares. */
double largest_square(const Node *node, const Tensor *input);

typedef struct {
    const char *place; /* as karat_loss.overflow; NULL if there is none */
    double size;
} Overflow;

/* In a weight, or inside a norm. The node has run on these inputs. */
Overflow find_hidden_overflow(const Node *node, const Tensor *inputs);

#endif
