#include "api/diff/telling.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool continues_a_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The end of a name tells the most. */
ShortName shorten(const char *name)
{
    enum { HEAD = 12, TAIL = 36 };
    ShortName shortened;
    size_t length = strlen(name), head = HEAD, tail = length - TAIL;
    if (length < sizeof shortened.text) {
        memcpy(shortened.text, name, length + 1);
        return shortened;
    }
    while (head > 0 && continues_a_character(name[head]))
        head--;
    while (continues_a_character(name[tail]))
        tail++;
    (void)snprintf(shortened.text, sizeof shortened.text, "%.*s...%s", (int)head, name,
                   name + tail);
    return shortened;
}

Percent percent(double share)
{
    Percent result;
    double size = 100 * share;
    bool is_plain = size >= 1e-9 && size < 1e9;
    int decimals = is_plain && size < 10 ? 1 - (int)floor(log10(size)) : 0;
    (void)snprintf(result.text, sizeof result.text, is_plain ? "%.*f%%" : "%.*g%%", decimals, size);
    return result;
}
