#include "api/vision/settings.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/system/decimal.h"

void append_to_line(char *line, size_t size, const char *format, ...)
{
    size_t used = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, size - used, format, arguments);
    va_end(arguments);
}

static int position_in(const char *const *list, const char *text)
{
    for (int i = 0; list && list[i]; i++)
        if (strcmp(list[i], text) == 0)
            return i;
    return -1;
}

Status settings_check(Settings settings, const char *const *names, const char *const *more_names)
{
    for (size_t i = 0; i < settings.count; i++) {
        const karat_setting *setting = &settings.items[i];
        if (!setting->name || !setting->value)
            return fail(STATUS_BAD_INPUT, "setting %zu lacks a name or a value", i);
        if (position_in(names, setting->name) < 0 && position_in(more_names, setting->name) < 0)
            return fail(STATUS_BAD_INPUT, "this task has no setting \"%s\"", setting->name);
    }
    return STATUS_OK;
}

const char *setting_text(Settings settings, const char *name)
{
    for (size_t i = settings.count; i-- > 0;)
        if (strcmp(settings.items[i].name, name) == 0)
            return settings.items[i].value;
    return NULL;
}

Status setting_choice(Settings settings, const char *name, const char *const *choices, int *choice)
{
    const char *text = setting_text(settings, name);
    if (!text)
        return STATUS_OK;
    int position = position_in(choices, text);
    if (position >= 0) {
        *choice = position;
        return STATUS_OK;
    }
    char list[256] = "";
    for (int i = 0; choices[i]; i++)
        append_to_line(list, sizeof list, "%s%s",
                       !i               ? ""
                       : choices[i + 1] ? ", "
                                        : " or ",
                       choices[i]);
    return fail(STATUS_BAD_INPUT, "--%s takes %s, not \"%s\"", name, list, text);
}

Status setting_numbers(Settings settings, const char *name, const char *separators, int capacity,
                       double *values, int *count)
{
    const char *text = setting_text(settings, name);
    if (!text)
        return STATUS_OK;
    *count = 0;
    const char *next = text + strspn(text, separators);
    do {
        char *end;
        double value;
        TRY(read_decimal(next, &end, &value));
        if (end == next || !isfinite(value) || !strchr(separators, *end) || *count == capacity)
            return capacity == 1
                       ? fail(STATUS_BAD_INPUT, "--%s takes a number, not \"%s\"", name, text)
                       : fail(STATUS_BAD_INPUT, "--%s takes up to %d numbers, not \"%s\"", name,
                              capacity, text);
        values[(*count)++] = value;
        next = end + strspn(end, separators);
    } while (*next);
    return STATUS_OK;
}

Status setting_real(Settings settings, const char *name, double least, double most, double *value)
{
    int count = 0;
    TRY(setting_numbers(settings, name, "", 1, value, &count));
    if (count && (*value < least || *value > most))
        return fail(STATUS_BAD_INPUT, "--%s must be from %.10g to %.10g, not %s", name, least, most,
                    setting_text(settings, name));
    return STATUS_OK;
}

Status setting_integer(Settings settings, const char *name, int least, int most, int *value)
{
    double real = *value;
    TRY(setting_real(settings, name, least, most, &real));
    if (real != floor(real))
        return fail(STATUS_BAD_INPUT, "--%s takes a whole number, not %g", name, real);
    *value = (int)real;
    return STATUS_OK;
}
