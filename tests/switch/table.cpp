// Compiles only if each slot of shim/slots.def has the place and the type that ONNX Runtime's own
// header gives it, and if none is left out.
#include <cstddef>
#include <type_traits>

#include <onnxruntime_c_api.h>

enum Slot {
#define SERVED(result, name, ...) name,
#define UNSERVED(name) name,
#include "shim/slots.def"
    SLOT_COUNT
};
static_assert(sizeof(OrtApi) == SLOT_COUNT * sizeof(void *), "the number of slots");

#define SERVED(result, name, ...) UNSERVED(name)
#define UNSERVED(name) static_assert(offsetof(OrtApi, name) == name * sizeof(void *), #name);
#include "shim/slots.def"

template <class Result, class... Arguments> Result result_of(Result (*)(Arguments...));
#define RESULT(name) decltype(result_of(OrtApi::name))

// Only a slot that returns a status can succeed or fail, and only one that returns none is inert.
#define SERVED(result, name, ...) \
    static_assert(std::is_convertible_v<decltype(OrtApi::name), result (*)(__VA_ARGS__)>, #name);
#define ACCEPTED(name) static_assert(std::is_same_v<RESULT(name), OrtStatus *>, #name);
#define NO_DEVICE ACCEPTED
#define MISSING ACCEPTED
#define INERT(name) static_assert(!std::is_same_v<RESULT(name), OrtStatus *>, #name);
#include "shim/slots.def"
