/* Identities name constants by where they came from, so that packed weights can be found again
 * without reading the weights. The lowest bit marks a *lasting* constant: one that follows from the
 * model's initializers alone, and not from the shapes of some run. */
#ifndef KARAT_CORE_IDENTITY_H
#define KARAT_CORE_IDENTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint64_t identity_of_initializer(uint64_t ordinal);

/* The identity of something made from two constants: lasting if both are. */
uint64_t identity_combine(uint64_t a, uint64_t b);

/* The identity of something made from a constant and plain parameters: lasting if it is. */
uint64_t identity_derive(uint64_t identity, const void *parameters, size_t bytes);

/* The identity of bytes that depend on a run. Never lasting. */
uint64_t identity_of_bytes(const void *bytes, size_t count);

static inline bool identity_lasts(uint64_t identity)
{
    return identity & 1;
}

#endif
