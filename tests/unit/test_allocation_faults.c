/* Fails the Nth allocation, for every N. Each time the call must say so or do without, the same
 * call must then work, the results must be right, and nothing may leak. */
#include "tests/support/sessions.h"

#include <stdlib.h>

#include "core/memory.h"
#include "core/sanitizer.h"

static bool out_of_memory(karat_status status)
{
    if (status != KARAT_OK)
        assert_refused(status, KARAT_OUT_OF_MEMORY, "out of memory");
    return status != KARAT_OK;
}

#define RETRIED(call)            \
    do {                         \
        if (out_of_memory(call)) \
            assert_ok(call);     \
    } while (0)

typedef struct {
    char *bytes;
    size_t size;
} Written;

static int append(void *user, const void *bytes, size_t size)
{
    Written *file = user;
    char *larger = realloc(file->bytes, file->size + size);
    assert_non_null(larger);
    memcpy(larger + file->size, bytes, size);
    *file = (Written){larger, file->size + size};
    return 0;
}

static void round_trip(const karat_tensor *tensor, const karat_value_info *info)
{
    void *bytes;
    size_t size;
    karat_tensor *again;
    char *name;
    RETRIED(karat_tensor_encode(tensor, info->name, info, &bytes, &size));
    RETRIED(karat_tensor_decode(bytes, size, info, &again, &name));
    assert_string_equal(name, info->name);
    assert_int_equal(karat_tensor_count(again), karat_tensor_count(tensor));
    karat_tensor_free(again);
    karat_free(name);
    karat_free(bytes);
}

/* The whole life of a model. Gives the hash of its outputs. */
static uint64_t live(const char *path, karat_mode mode)
{
    karat_model *model;
    karat_session *session;
    RETRIED(karat_model_open(path, &model));
    RETRIED(karat_session_create(model, &session));
    assert_ok(karat_session_set_mode(session, mode));
    assert_ok(karat_session_set_threads(session, 1));
    RETRIED(feed_generated(session, 6, 0));
    RETRIED(karat_session_run(session));
    uint64_t hash = hash_outputs(session);
    for (size_t i = 0; i < karat_model_output_count(model); i++)
        round_trip(karat_session_output(session, i), karat_model_output(model, i));
    karat_session_free(session);

    Written compiled = {0};
    RETRIED(karat_model_compile(model, append, &compiled));
    karat_model_free(model);
    RETRIED(karat_model_open_memory(compiled.bytes, compiled.size, NULL, &model));
    karat_model_free(model);
    free(compiled.bytes);
    return hash;
}

static void fail_each_allocation(const char *path, karat_mode mode, int64_t most_tries)
{
    size_t idle = memory_in_use();
    int64_t start = memory_allocation_count();
    uint64_t expected = live(path, mode);
    int64_t count = memory_allocation_count() - start;
    for (int64_t n = 1; n <= count; n += 1 + count / most_tries) {
        memory_fail_allocation(memory_allocation_count() + n);
        assert_int_equal(live(path, mode), expected);
        assert_int_equal(memory_in_use(), idle);
    }
    memory_fail_allocation(0);
}

static void every_allocation_may_fail(void **state)
{
    const char *paths[] = {
        API_MODEL("image"),
        API_MODEL("nested"),
        SYNTHETIC_MODEL("deform_rpn"),
        "tests/data/cases/detect_no_boxes/model.onnx",
        "tests/data/cases/external_data_offsets/model.onnx",
        "tests/data/cases/fp16_in_int32_data/model.onnx",
        "tests/data/cases/qdq_conv_bias_scale/model.onnx",
        "tests/data/cases/attention_masked_row/model.onnx",
        "tests/data/cases/fused_values_are_outputs/model.onnx",
    };
    /* Under the sanitizer each request to a pool is an allocation too, and there is time only for
     * a sample. */
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        fail_each_allocation(paths[i], mode_of(state), UNDER_ADDRESS_SANITIZER ? 60 : INT64_MAX);
}

/* Models named on the command line take the place of the usual ones, for a longer check. */
static char **named_models;

static void every_allocation_of_the_named_models_may_fail(void **state)
{
    for (char **path = named_models; *path; path++)
        fail_each_allocation(*path, mode_of(state), INT64_MAX);
}

int main(int argc, char **argv)
{
    named_models = argv + 1;
    const struct CMUnitTest usual[] = {IN_BOTH_MODES(every_allocation_may_fail)};
    const struct CMUnitTest named[] = {
        IN_BOTH_MODES(every_allocation_of_the_named_models_may_fail)};
    return argc > 1 ? cmocka_run_group_tests(named, NULL, NULL)
                    : cmocka_run_group_tests(usual, NULL, NULL);
}
