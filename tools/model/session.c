#include "tools/model/session.h"

#include <math.h>

#include "tools/cli/message.h"

enum { MOST_THREADS = 1024 };

const Option machine_options[] = {
    {"--threads N", "default: the CPUs that affinity and the cgroup quota allow",
     INTEGER(SessionOptions, threads, 0, MOST_THREADS)},
    {"--isa auto|avx512|avx2|neon|portable",
     "cap the instruction set (also KARAT_ISA); portable uses OpenBLAS and plain C; avx512-bf16 "
     "allows products in bfloat16",
     TEXT(SessionOptions, isa)},
    {"--no-winograd", "in fast mode, keep each convolution's rounding to the pixels that it reads",
     FLAG(SessionOptions, no_winograd)},
    {"--seed N", "for random operators that have no seed of their own (default 0)",
     SEED(SessionOptions, seed)},
    {"--memory-limit SIZE", "such as 500M or 2G (default: what the machine or the cgroup has)",
     BYTES(SessionOptions, memory_limit)},
    {"--time-limit SECONDS", "stop a run that lasts longer",
     NUMBER(SessionOptions, time_limit, 0, INFINITY)},
    {0},
};

const Option session_options[] = {
    {"--mode fast|exact",
     "fast (the default): tuned kernels; exact: float64 in each node, the same bits everywhere",
     CHOICE(SessionOptions, mode)},
    {"--precision f64|f32|tf32|f16|bf16", "exact arithmetic, with floats held in this type",
     CHOICE(SessionOptions, precision)},
    {.kind = OPTION_GROUP, .group = machine_options},
    {0},
};

static bool is_exact(const SessionOptions *options)
{
    return options->mode == CHOSE_EXACT || options->precision != KARAT_PRECISION_MODEL;
}

const char *mode_name(const SessionOptions *options)
{
    return is_exact(options) ? "exact" : "fast";
}

bool configure_session(karat_session *session, const SessionOptions *options)
{
    if (options->mode == CHOSE_FAST && is_exact(options))
        return fail("--precision is for exact arithmetic, and cannot go with --mode fast");
    karat_session_set_seed(session, options->seed.value);
    karat_session_set_winograd(session, !options->no_winograd);
    karat_session_set_time_limit(session, options->time_limit);
    return check(karat_session_set_mode(session, is_exact(options) ? KARAT_EXACT : KARAT_FAST)) &&
           check(karat_session_set_precision(session, (karat_precision)options->precision)) &&
           check(karat_session_set_threads(session, options->threads)) &&
           (!options->isa || check(karat_session_set_isa(session, options->isa)));
}

bool run_from_seed(karat_session *session, const SessionOptions *options)
{
    karat_session_set_seed(session, options->seed.value);
    return check(karat_session_run(session));
}

bool open_session(const char *model_path, const SessionOptions *options, karat_session **session)
{
    karat_model *model = NULL;
    *session = NULL;
    karat_set_memory_limit(options->memory_limit);
    bool ok = check(karat_model_open(model_path, &model)) &&
              check(karat_session_create(model, session)) && configure_session(*session, options);
    karat_model_free(model); /* the session keeps it alive */
    if (!ok) {
        karat_session_free(*session);
        *session = NULL;
    }
    return ok;
}
