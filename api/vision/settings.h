/* Reads the caller's named settings. Each reader leaves its result alone if the name is absent, so
 * that the caller sets the default first. The last setting of a name counts. */
#ifndef KARAT_API_VISION_SETTINGS_H
#define KARAT_API_VISION_SETTINGS_H

#include <stdbool.h>

#include "api/karat.h"
#include "core/error.h"

typedef struct {
    const karat_setting *items;
    size_t count;
} Settings;

/* Fails on a name that is in neither list. Lists end with NULL, here and below. */
Status settings_check(Settings settings, const char *const *names, const char *const *more_names);

const char *setting_text(Settings settings, const char *name); /* or NULL */

/* The position of the value among `choices`. */
Status setting_choice(Settings settings, const char *name, const char *const *choices, int *choice);

Status setting_real(Settings settings, const char *name, double least, double most, double *value);
Status setting_integer(Settings settings, const char *name, int least, int most, int *value);

/* Up to `capacity` finite numbers, with any of `separators` between them. */
Status setting_numbers(Settings settings, const char *name, const char *separators, int capacity,
                       double *values, int *count);

/* Adds to the terminated text in `line`, as much as fits in `size` bytes. */
void append_to_line(char *line, size_t size, const char *format, ...) PRINTF_LIKE(3);

#endif
