/* What the diff and the advice share in speaking to people. */
#ifndef KARAT_API_DIFF_TELLING_H
#define KARAT_API_DIFF_TELLING_H

#include "api/karat.h"

typedef struct {
    karat_progress *tell; /* may be NULL */
    void *user;
} Progress;

static inline void tell_progress(const Progress *progress, const char *stage, int done, int total)
{
    if (progress->tell)
        progress->tell(progress->user, stage, (size_t)done, (size_t)total);
}

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* A name that fits in a sentence: a long one loses its middle. */
typedef struct {
    char text[56];
} ShortName;
ShortName shorten(const char *name);

/* A share as a percentage of two or three digits, with no exponent: "0.0047%", "120%". */
typedef struct {
    char text[32];
} Percent;
Percent percent(double share);

#endif
