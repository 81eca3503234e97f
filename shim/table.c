/* The library's exports: OrtGetApiBase, which leads to the table, and a few older functions. */
#include <inttypes.h>
#include <stdio.h>

#include "shim/shim.h"

/* These statuses are static, so nothing leaks where a caller expects no result. */
#define REFUSAL(function, error, text)                              \
    static OrtStatus *function(void)                                \
    {                                                               \
        static OrtStatus status = {.code = error, .message = text}; \
        return &status;                                             \
    }

#define SERVED(...)
#define ACCEPTED(name)
#define INERT(name)
#define NO_DEVICE(name) \
    REFUSAL(refuse_##name, ORT_FAIL, #name " is not available: Karat runs on the CPU only")
#define MISSING(name) \
    REFUSAL(refuse_##name, ORT_NOT_IMPLEMENTED, #name " is not implemented by Karat")
#include "shim/slots.def"

REFUSAL(refuse_unnamed, ORT_NOT_IMPLEMENTED, "this function is not implemented by Karat")

static OrtStatus *do_nothing(void)
{
    return NULL;
}

#define FOUR(x) x, x, x, x
#define ALL_REFUSED FOUR(FOUR(FOUR(FOUR(refuse_unnamed))))
_Static_assert(SPARE_SLOTS == 4 * 4 * 4 * 4, "ALL_REFUSED fills the spare slots");

static const OrtApi api = {
#define SERVED(result, name, ...) .name = name,
#define ACCEPTED(name) .name = do_nothing,
#define INERT(name) .name = do_nothing,
#define NO_DEVICE(name) .name = refuse_##name,
#define MISSING(name) .name = refuse_##name,
#include "shim/slots.def"
    .spare = {ALL_REFUSED}};

/* A binding may copy one of these further tables as it starts, so they cannot be NULL. */
static Stub *const refused_table[SPARE_SLOTS] = {ALL_REFUSED};

const OrtCompileApi *GetCompileApi(void)
{
    return (const OrtCompileApi *)refused_table;
}

const OrtInteropApi *GetInteropApi(void)
{
    return (const OrtInteropApi *)refused_table;
}

const OrtModelEditorApi *GetModelEditorApi(void)
{
    return (const OrtModelEditorApi *)refused_table;
}

const char *GetBuildInfoString(void)
{
    return "Karat " KARAT_VERSION ", with the interface of ONNX Runtime " ORT_RELEASE;
}

/* Most programs go on to use a NULL table, so this says what is about to stop them. */
static const OrtApi *get_api(uint32_t version)
{
    if (version >= 1 && version <= ORT_API_VERSION)
        return &api;
    fprintf(stderr,
            "karat: the program asks for version %" PRIu32 " of ONNX Runtime's C API, "
            "and this library serves 1 to %d\n",
            version, ORT_API_VERSION);
    return NULL;
}

static const char *get_version_string(void)
{
    return ORT_RELEASE;
}

const OrtApiBase *OrtGetApiBase(void)
{
    static const OrtApiBase base = {get_api, get_version_string};
    return &base;
}

/* A program that was linked against a GPU build of ONNX Runtime loads only if these are there. */
#define PROVIDER_EXPORT(name, status)                                       \
    SHIM_EXPORT OrtStatus *OrtSessionOptionsAppendExecutionProvider_##name( \
        OrtSessionOptions *options, int setting)                            \
    {                                                                       \
        (void)options, (void)setting;                                       \
        return status;                                                      \
    }

PROVIDER_EXPORT(CPU, NULL)
PROVIDER_EXPORT(CUDA, no_device("CUDA"))
PROVIDER_EXPORT(Dnnl, no_device("Dnnl"))
PROVIDER_EXPORT(MIGraphX, no_device("MIGraphX"))
PROVIDER_EXPORT(ROCM, no_device("ROCm"))
PROVIDER_EXPORT(Tensorrt, no_device("TensorRT"))
