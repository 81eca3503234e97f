/* Operators that pick an element. Half floats are often equal, and a GPU picks any of those. */
#ifndef KARAT_API_DIFF_CHOICES_H
#define KARAT_API_DIFF_CHOICES_H

#include "api/diff/replay.h"

/* For the indices of a TopK, an ArgMax or an ArgMin whose input is given: takes theirs into
 * `expected` wherever both point at the same number. Other nodes are left alone. */
Status accept_equal_choices(const Stage *stage, const Node *node, const Tensor *theirs,
                            Tensor *expected);

#endif
