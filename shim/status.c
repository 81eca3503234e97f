/* Statuses. */
#include <stdarg.h>
#include <stdio.h>

#include "shim/shim.h"

OrtStatus *out_of_memory(void)
{
    static OrtStatus status = {.code = ORT_FAIL, .message = "out of memory"};
    return &status;
}

OrtStatus *CreateStatus(OrtErrorCode code, const char *message)
{
    message = message ? message : "";
    size_t size = strlen(message) + 1;
    OrtStatus *status;
    TRY_ALLOCATE(status, malloc(sizeof *status + size));
    *status = (OrtStatus){code, memcpy(status + 1, message, size), .allocated = true};
    return status;
}

OrtErrorCode GetErrorCode(const OrtStatus *status)
{
    return status ? status->code : ORT_OK;
}

const char *GetErrorMessage(const OrtStatus *status)
{
    return status ? status->message : "";
}

void ReleaseStatus(OrtStatus *status)
{
    if (status && status->allocated)
        free(status);
}

OrtStatus *fail(OrtErrorCode code, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return CreateStatus(code, message);
}

OrtStatus *no_device(const char *name)
{
    return fail(ORT_FAIL, "%s is not available: Karat runs on the CPU only", name);
}

OrtStatus *from_karat(karat_status status)
{
    switch (status) {
    case KARAT_OK:
        return NULL;
    case KARAT_BAD_INPUT:
        return CreateStatus(ORT_INVALID_ARGUMENT, karat_last_error());
    case KARAT_UNSUPPORTED:
        return CreateStatus(ORT_NOT_IMPLEMENTED, karat_last_error());
    case KARAT_IO_ERROR:
        return CreateStatus(ORT_NO_SUCHFILE, karat_last_error());
    default:
        return CreateStatus(ORT_FAIL, karat_last_error());
    }
}
