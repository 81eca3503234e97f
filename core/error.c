#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048, CONTEXT_BYTES = 400 };

static _Thread_local char message[MESSAGE_BYTES];

void error_set(const char *format, ...)
{
    char text[MESSAGE_BYTES]; /* an argument may be the previous message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

Status error_context(Status status, const char *format, ...)
{
    if (status == STATUS_OK)
        return status;
    char context[CONTEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);

    /* Under deep nesting, the outer contexts give way to the cause. */
    if (strlen(context) + strlen(": ") + strlen(message) < MESSAGE_BYTES)
        error_set("%s: %s", context, message);
    return status;
}

const char *error_message(void)
{
    return message;
}
