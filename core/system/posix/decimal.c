#include "core/system/decimal.h"

#include <locale.h>
#include <stdlib.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

Status read_decimal(const char *text, char **end, double *value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return fail(STATUS_NO_MEMORY, "out of memory");
    *value = strtod_l(text, end, plain);
    freelocale(plain);
    return STATUS_OK;
}
