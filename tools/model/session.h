/* The options that set up a session, shared by the subcommands that run a model. */
#ifndef KARAT_TOOLS_MODEL_SESSION_H
#define KARAT_TOOLS_MODEL_SESSION_H

#include <karat.h>

#include "tools/cli/options.h"

enum { CHOSE_FAST = 1, CHOSE_EXACT };

/* Zeros are the defaults. */
typedef struct {
    int mode;      /* CHOSE_FAST or CHOSE_EXACT */
    int precision; /* a karat_precision */
    int threads;
    const char *isa;
    bool no_winograd;
    Seed seed;
    size_t memory_limit;
    double time_limit;
} SessionOptions;

/* Both are stored in SessionOptions. The second lacks --mode and --precision. */
extern const Option session_options[];
extern const Option machine_options[];

/* Opens a model and a session on it. karat_session_model gives the model, which
 * karat_session_free also frees. `*session` is NULL after a failure. */
bool open_session(const char *model_path, const SessionOptions *options, karat_session **session);

/* Applies the options to a session, the memory limit aside. */
bool configure_session(karat_session *session, const SessionOptions *options);

/* Runs the session with the random numbers of a first run, whatever it has run before. */
bool run_from_seed(karat_session *session, const SessionOptions *options);

const char *mode_name(const SessionOptions *options); /* "fast" or "exact" */

#endif
