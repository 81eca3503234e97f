/* The types of ONNX Runtime's C API, as far as their layout and numbers matter here, and its table
 * of functions. Programs are compiled against ONNX Runtime's own header, never against this one. */
#ifndef KARAT_SHIM_ABI_H
#define KARAT_SHIM_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/system.h"

/* The newest release of ONNX Runtime whose interface this serves. */
#define ORT_API_VERSION 32
#define ORT_RELEASE "1.32.0"

typedef enum {
    ORT_OK = 0,
    ORT_FAIL = 1,
    ORT_INVALID_ARGUMENT = 2,
    ORT_NO_SUCHFILE = 3,
    ORT_INVALID_PROTOBUF = 7,
    ORT_NOT_IMPLEMENTED = 9
} OrtErrorCode;

typedef enum {
    ONNX_TYPE_UNKNOWN = 0,
    ONNX_TYPE_TENSOR = 1,
    ONNX_TYPE_SEQUENCE = 2,
    ONNX_TYPE_OPTIONAL = 6
} ONNXType;

typedef int ONNXTensorElementDataType; /* numbered as karat_type is, up to KARAT_FLOAT4E2M1 */
typedef int OrtLoggingLevel, OrtAllocatorType, OrtMemType, OrtDeviceMemoryType;
typedef enum { DEVICE_CPU = 0, DEVICE_GPU = 1 } OrtMemoryInfoDeviceType;
typedef enum { HARDWARE_CPU = 0 } OrtHardwareDeviceType;

typedef struct OrtArenaCfg OrtArenaCfg;
typedef struct OrtCompileApi OrtCompileApi;
typedef struct OrtEnv OrtEnv;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtInteropApi OrtInteropApi;
typedef struct OrtIoBinding OrtIoBinding;
typedef struct OrtKeyValuePairs OrtKeyValuePairs;
typedef struct OrtMapTypeInfo OrtMapTypeInfo;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtModelEditorApi OrtModelEditorApi;
typedef struct OrtModelMetadata OrtModelMetadata;
typedef struct OrtPrepackedWeightsContainer OrtPrepackedWeightsContainer;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus; /* NULL is success */
typedef struct OrtSyncStream OrtSyncStream;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtThreadingOptions OrtThreadingOptions;
typedef struct OrtTypeInfo OrtTypeInfo, OrtSequenceTypeInfo, OrtOptionalTypeInfo;
typedef struct OrtValue OrtValue;

/* A program may implement one, and calls these members itself. */
typedef struct OrtAllocator {
    uint32_t version;
    void *(*Alloc)(struct OrtAllocator *allocator, size_t size);
    void (*Free)(struct OrtAllocator *allocator, void *memory);
    const OrtMemoryInfo *(*Info)(const struct OrtAllocator *allocator);
    void *(*Reserve)(struct OrtAllocator *allocator, size_t size);
    void *optional[8]; /* the members of later versions, which may be NULL */
} OrtAllocator;

typedef void (*OrtLoggingFunction)(void *user, OrtLoggingLevel level, const char *category,
                                   const char *log, const char *place, const char *message);
typedef void (*RunAsyncCallbackFn)(void *user, OrtValue **outputs, size_t count, OrtStatus *status);

typedef struct {
    uint32_t version;
    int32_t level;
    const char *name;
    OrtLoggingFunction logger;
    void *logger_user;
    const OrtThreadingOptions *threading;
    const OrtKeyValuePairs *entries;
} OrtEnvCreationOptions;

/* A slot that ignores its arguments. In the C calling convention it may be given any. */
typedef OrtStatus *Stub(void);

enum { SPARE_SLOTS = 256 }; /* for the functions that slots.def does not know by name */

typedef struct {
#define SERVED(result, name, ...) result (*name)(__VA_ARGS__);
#define UNSERVED(name) Stub *name;
#include "shim/slots.def"
    Stub *spare[SPARE_SLOTS];
} OrtApi;

typedef struct {
    const OrtApi *(*GetApi)(uint32_t version);
    const char *(*GetVersionString)(void);
} OrtApiBase;

SHIM_EXPORT const OrtApiBase *OrtGetApiBase(void);

#endif
