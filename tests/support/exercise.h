/* Runs any model on made-up inputs, through karat.h alone. */
#ifndef KARAT_TESTS_SUPPORT_EXERCISE_H
#define KARAT_TESTS_SUPPORT_EXERCISE_H

#include "api/karat.h"

/* Feeds each input. Open dimensions get the size `open_size`; the elements follow from `seed`. */
karat_status feed_generated(karat_session *session, int64_t open_size, uint64_t seed);

/* A hash of the types, shapes and bits of the last run's outputs. */
uint64_t hash_outputs(const karat_session *session);

/* Opens bytes that may be anything, and runs them in both modes under tight limits of memory and
 * time. The fuzzers and the replay of their findings both come through here. */
void exercise_untrusted(const uint8_t *bytes, size_t size);

#endif
