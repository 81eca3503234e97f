#ifndef KARAT_CORE_SYSTEM_DECIMAL_H
#define KARAT_CORE_SYSTEM_DECIMAL_H

#include "core/error.h"

/* As strtod, but whatever locale the host program has set, the decimal mark is a point. */
Status read_decimal(const char *text, char **end, double *value);

#endif
