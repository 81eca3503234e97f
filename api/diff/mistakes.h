/* The mistakes that runtimes are known to make. Both lists end with a zeroed entry. */
#ifndef KARAT_API_DIFF_MISTAKES_H
#define KARAT_API_DIFF_MISTAKES_H

#include "core/graph.h"

/* In a tensor that a segment starts from. `change` leaves `changed` zeroed where it does not apply.
 */
typedef struct {
    Status (*change)(const Tensor *input, Tensor *changed);
    const char *description;
} InputVariant;

extern const InputVariant input_variants[];

enum { OFFSETS = -1 }; /* as a slot: those of a deformable convolution */

/* In a node. It either changes a copy of the node, or alters the input in `slot`. */
typedef struct NodeVariant {
    const char *operators; /* between spaces; NULL for the deformable convolutions */
    const char *description;
    Status (*change)(const struct NodeVariant *variant, Node *node, Pool *pool, bool *applies);
    void (*alter)(const struct NodeVariant *variant, const Tensor *input, const Tensor *changed);
    int slot, fewest_elements;
    Attribute attribute;
    int number;
} NodeVariant;

extern const NodeVariant node_variants[];

#endif
