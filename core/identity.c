#include "core/identity.h"

#include <string.h>

/* A bijection in which each input bit reaches every output bit (the SplitMix64 finaliser). */
static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static uint64_t absorb(uint64_t state, uint64_t word)
{
    return mix(mix(state + 0x9e3779b97f4a7c15) ^ word);
}

/* Bit 1 is always set, so that no identity is 0. */
static uint64_t finish(uint64_t state, bool lasts)
{
    return state << 2 | 2 | lasts;
}

uint64_t identity_of_initializer(uint64_t ordinal)
{
    return finish(absorb(0, ordinal), true);
}

uint64_t identity_combine(uint64_t a, uint64_t b)
{
    return finish(absorb(a, b), identity_lasts(a) && identity_lasts(b));
}

uint64_t identity_derive(uint64_t identity, const void *parameters, size_t bytes)
{
    uint64_t state = absorb(identity, bytes);
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        const unsigned char *from = (const unsigned char *)parameters + at;
        if (bytes - at >= sizeof word)
            memcpy(&word, from, sizeof word);
        else
            for (size_t i = 0; i < bytes - at; i++)
                word |= (uint64_t)from[i] << 8 * i;
        state = absorb(state, word);
    }
    return finish(state, identity_lasts(identity));
}

uint64_t identity_of_bytes(const void *bytes, size_t count)
{
    return identity_derive(0, bytes, count);
}
