/* Statuses. */
#include <stdarg.h>
#include <stdio.h>

#include "shim/shim.h"

OrtStatus no_memory = {.code = ORT_FAIL, .message = "out of memory"};

OrtStatus *format_status(OrtErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    OrtStatus *status = malloc(sizeof *status + size);
    if (!status)
        return NULL;
    char *message = (char *)(status + 1);
    va_start(arguments, format);
    vsnprintf(message, size, format, arguments);
    va_end(arguments);
    *status = (OrtStatus){.code = code, .message = message, .allocated = true};
    return status;
}

OrtStatus *CreateStatus(OrtErrorCode code, const char *message)
{
    return fail(code, "%s", message ? message : "");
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
