/* The time of each step of a session, as the median over its runs. */
#ifndef KARAT_TOOLS_MODEL_PROFILE_H
#define KARAT_TOOLS_MODEL_PROFILE_H

#include <karat.h>

#include "tools/cli/json.h"
#include "tools/cli/text.h"

typedef struct {
    double *items;
    size_t count;
} Samples;

/* 0 gives the least, 0.5 the median and 1 the greatest of one sample or more, which it sorts. */
double quantile(Samples samples, double share);

/* Zeros are an empty profile. */
typedef struct {
    struct ProfiledStep *steps;
    size_t count;
    size_t next; /* the step that the run in progress will report */
} Profile;

/* Call it before each run. They must all have the same inputs. */
void profile_next_run(Profile *profile, karat_session *session);
void profile_release(Profile *profile);

/* Each step, and then the sums for each kernel. */
void print_profile(const Profile *profile);
json_t *profile_as_json(const Profile *profile);

#endif
