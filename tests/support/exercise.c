#include "tests/support/exercise.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

/* Small numbers, so that most are valid as indices too. With an odd seed, some are extreme. */
static void fill(karat_tensor *reals, bool whole, uint64_t seed)
{
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 1e30, -1e30, 3e9, -1, 1e-40};
    double *values = karat_tensor_data(reals);
    uint64_t state = seed;
    for (int64_t i = 0; i < karat_tensor_count(reals); i++) {
        uint64_t draw = next_random(&state);
        if (seed % 2 && draw % 8 == 0)
            values[i] = extremes[draw / 8 % 8];
        else
            values[i] = whole ? (double)(draw % 2) : (double)(draw % 1024) / 256 - 2;
    }
}

static karat_status generate(const karat_value_info *info, int64_t open_size, uint64_t seed,
                             karat_tensor **tensor)
{
    int64_t dims[KARAT_MAX_RANK] = {open_size};
    for (int i = 0; i < info->rank; i++)
        dims[i] = info->dims[i] < 0 ? open_size : info->dims[i];
    karat_type type = info->type ? info->type : KARAT_FLOAT32;

    karat_tensor *reals;
    karat_status status =
        karat_tensor_create(KARAT_FLOAT64, info->rank < 0 ? 1 : info->rank, dims, &reals);
    if (status == KARAT_OK) {
        fill(reals, !karat_type_is_float(type), seed);
        status = karat_tensor_convert(reals, type, tensor);
    }
    karat_tensor_free(reals);
    return status;
}

karat_status feed_generated(karat_session *session, int64_t open_size, uint64_t seed)
{
    const karat_model *model = karat_session_model(session);
    karat_status status = KARAT_OK;
    for (size_t i = 0; i < karat_model_input_count(model) && status == KARAT_OK; i++) {
        const karat_value_info *info = karat_model_input(model, i);
        karat_tensor *tensor = NULL, *sequence = NULL;
        status = generate(info, open_size, seed + 2 * i, &tensor);
        if (status == KARAT_OK && info->is_sequence)
            status = karat_tensor_create_sequence((const karat_tensor *[]){tensor, tensor}, 2,
                                                  &sequence);
        if (status == KARAT_OK)
            status = karat_session_set_input(session, info->name, sequence ? sequence : tensor);
        karat_tensor_free(tensor);
        karat_tensor_free(sequence);
    }
    return status;
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 1099511628211u;
    return hash;
}

static uint64_t hash_tensor(uint64_t hash, const karat_tensor *tensor)
{
    hash = hash_bytes(hash + karat_tensor_type(tensor), karat_tensor_dims(tensor),
                      (size_t)karat_tensor_rank(tensor) * sizeof(int64_t));
    for (int64_t i = 0; karat_tensor_item(tensor, i); i++)
        hash = hash_tensor(hash, karat_tensor_item(tensor, i));
    return hash_bytes(hash, karat_tensor_data(tensor), karat_tensor_bytes(tensor));
}

uint64_t hash_outputs(const karat_session *session)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < karat_session_output_count(session); i++)
        hash = hash_tensor(hash, karat_session_output(session, i));
    return hash;
}

static void run_checked(karat_session *session)
{
    if (karat_session_run(session) == KARAT_OK) {
        volatile uint64_t every_byte_is_read = hash_outputs(session);
        (void)every_byte_is_read;
    } else if (strstr(karat_last_error(), "internal error: ")) {
        fprintf(stderr, "%s\n", karat_last_error());
        abort();
    }
}

static void run_both_modes(karat_session *session, uint64_t seed)
{
    karat_session_set_threads(session, 1);
    karat_session_set_time_limit(session, 0.2);
    if (feed_generated(session, 2, seed) != KARAT_OK)
        return;
    karat_session_set_isa(session, seed % 5 == 0 ? "portable" : "auto");
    for (karat_mode mode = KARAT_FAST; mode <= KARAT_EXACT; mode++) {
        karat_session_set_mode(session, mode);
        run_checked(session);
    }
}

void exercise_untrusted(const uint8_t *bytes, size_t size)
{
    /* With so little memory, no honest model keeps one node busy for long. */
    karat_set_memory_limit(4 << 20);
    karat_model *model;
    karat_session *session = NULL;
    if (karat_model_open_memory(bytes, size, NULL, &model) == KARAT_OK) {
        karat_model_verify(model);
        if (karat_session_create(model, &session) == KARAT_OK)
            run_both_modes(session, size);
    }
    karat_session_free(session);
    karat_model_free(model);

    karat_tensor *tensor;
    karat_value_info kind = {.is_sequence = size % 3 == 1, .is_optional = size % 3 == 2};
    karat_tensor_decode(bytes, size, &kind, &tensor, NULL);
    karat_tensor_free(tensor);
    karat_set_memory_limit(0);
}
