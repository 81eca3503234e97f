/* Prints hashes of what `exact` computes, for comparison between builds and machines.
 *
 *     same_bits                 what hashes.txt records; run it from the top of the repository
 *     same_bits MODEL.onnx...   these models, on their test data
 *
 * Each model runs on every instruction set and on several threads, and all must agree. The hashes
 * guard reproducibility alone: other tests say whether the values are right. */
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "ops/math/elementary.h"
#include "tests/support/exercise.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* ---- The elementary functions */

static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Both signs; mostly from 2^-12 to 2^11, and one in four from the whole range of doubles. */
static double argument(uint64_t index)
{
    static const double special[] = {0, -0.0, 1, -1, 0.5, 2, 710, -745, INFINITY, -INFINITY, NAN};
    if (index < LENGTH(special))
        return special[index];
    uint64_t bits = mix(index), draw = mix(bits);
    int exponent = index % 4 ? (int)(draw % 24) - 12 : (int)(draw % 2098) - 1074;
    return ldexp((double)(bits >> 11) * 0x1p-52 - 1, exponent);
}

static double power(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    double y = argument(mix(bits) % 1000);
    return exact_pow(x, x < 0 ? floor(y) : y);
}

#define FUNCTION(name)      \
    {                       \
#name, exact_##name \
    }

static void hash_functions(void)
{
    static const struct {
        const char *name;
        double (*apply)(double);
    } functions[] = {
        FUNCTION(exp),  FUNCTION(expm1),   FUNCTION(log),   FUNCTION(log1p), {"pow", power},
        FUNCTION(erf),  FUNCTION(erfc),    FUNCTION(sin),   FUNCTION(cos),   FUNCTION(tan),
        FUNCTION(asin), FUNCTION(acos),    FUNCTION(atan),  FUNCTION(sinh),  FUNCTION(cosh),
        FUNCTION(tanh), FUNCTION(sigmoid), FUNCTION(asinh), FUNCTION(acosh), FUNCTION(atanh),
    };
    for (size_t f = 0; f < LENGTH(functions); f++) {
        uint64_t hash = 0;
        for (uint64_t i = 0; i < 20000; i++) {
            double y = functions[f].apply(argument(i));
            uint64_t bits = 1; /* the executor gives every NaN one pattern */
            if (!isnan(y))
                memcpy(&bits, &y, sizeof bits);
            hash = mix(hash + bits);
        }
        printf("%016" PRIx64 " %s\n", hash, functions[f].name);
    }
}

/* ---- Models */

static karat_status feed_test_data(karat_session *session, const char *model_path)
{
    const karat_model *model = karat_session_model(session);
    const char *slash = strrchr(model_path, '/');
    karat_status status = KARAT_OK;
    for (size_t i = 0; status == KARAT_OK && i < karat_model_input_count(model); i++) {
        const karat_value_info *info = karat_model_input(model, i);
        char path[4096];
        snprintf(path, sizeof path, "%.*stest_data_set_0/input_%zu.pb",
                 slash ? (int)(slash + 1 - model_path) : 0, model_path, i);
        Buffer *file = NULL;
        karat_tensor *tensor = NULL;
        status = (karat_status)buffer_map_file(path, &file);
        if (status == KARAT_OK)
            status = karat_tensor_decode(file->data, file->bytes, info, &tensor, NULL);
        if (status == KARAT_OK)
            status = karat_session_set_input(session, info->name, tensor);
        karat_tensor_free(tensor);
        buffer_release(file);
    }
    return status;
}

static uint64_t hash_run(karat_session *session, int threads)
{
    karat_session_set_threads(session, threads);
    karat_session_set_seed(session, 7); /* so that each run draws the same numbers */
    return karat_session_run(session) == KARAT_OK ? hash_outputs(session) : 0;
}

/* The plain loops on one thread, and each set of twins on three. */
static bool hash_everywhere(karat_session *session, uint64_t *hash)
{
    static const char *const isas[] = {"avx2", "avx512", "neon", "simd128"};
    karat_session_set_isa(session, "portable");
    *hash = hash_run(session, 1);
    for (size_t i = 0; i < LENGTH(isas); i++) {
        bool present = karat_session_set_isa(session, isas[i]) == KARAT_OK &&
                       strncmp(karat_session_isa(session), isas[i], strlen(isas[i])) == 0;
        if (present && hash_run(session, 3) != *hash)
            return false;
    }
    return true;
}

/* A model that Karat refuses has the hash 0. */
static bool hash_model(const char *path, karat_precision precision)
{
    static const char *const precisions[] = {"", " f64", " f32", " tf32", " f16", " bf16"};
    karat_model *model = NULL;
    karat_session *session = NULL;
    uint64_t hash = 0;
    bool agree = true;
    if (karat_model_open(path, &model) == KARAT_OK &&
        karat_session_create(model, &session) == KARAT_OK &&
        feed_test_data(session, path) == KARAT_OK) {
        karat_session_set_mode(session, KARAT_EXACT);
        karat_session_set_precision(session, precision);
        agree = hash_everywhere(session, &hash);
    }
    printf("%016" PRIx64 " %s%s\n", hash, path, precisions[precision]);
    if (!agree)
        fprintf(stderr, "%s%s: %s on 3 threads differs from portable on one\n", path,
                precisions[precision], karat_session_isa(session));
    karat_session_free(session);
    karat_model_free(model);
    return agree;
}

/* Rounding to float32 hides most changes in the last bit of a double; f64 shows them. */
static bool hash_families(void)
{
    static const struct {
        const char *folder;
        karat_precision precision;
    } runs[] = {
        {"synthetic/yolov5s_decode", KARAT_PRECISION_MODEL},
        {"synthetic/yolox_s", KARAT_PRECISION_MODEL},
        {"synthetic/vitpose_s", KARAT_PRECISION_MODEL},
        {"synthetic/vitpose_s", KARAT_PRECISION_F64},
        {"synthetic/depthnet_qdq", KARAT_PRECISION_MODEL},
        {"synthetic/deform_rpn", KARAT_PRECISION_MODEL},
        {"synthetic/dcnv2_block", KARAT_PRECISION_MODEL},
        {"synthetic/dcnv2_block", KARAT_PRECISION_F64},
        {"golden/version_1", KARAT_PRECISION_F64},
        {"golden/version_1", KARAT_PRECISION_TF32},
        {"golden/version_1", KARAT_PRECISION_F16},
        {"golden/version_1", KARAT_PRECISION_BF16},
        {"golden/random", KARAT_PRECISION_MODEL},
    };
    bool agree = true;
    for (size_t i = 0; i < LENGTH(runs); i++) {
        char path[256];
        snprintf(path, sizeof path, "tests/data/%s/model.onnx", runs[i].folder);
        agree &= hash_model(path, runs[i].precision);
    }
    return agree;
}

int main(int argc, char **argv)
{
    bool agree = true;
    if (argc == 1) {
        hash_functions();
        agree = hash_families();
    }
    for (int i = 1; i < argc; i++)
        agree &= hash_model(argv[i], KARAT_PRECISION_MODEL);
    return agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
