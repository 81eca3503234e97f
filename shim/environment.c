/* Environments. Karat logs nothing, so one only holds a thread count. */
#include "shim/shim.h"

struct OrtThreadingOptions {
    int threads;
};

OrtStatus *CreateThreadingOptions(OrtThreadingOptions **threading)
{
    TRY_ALLOCATE(*threading, calloc(1, sizeof **threading));
    return NULL;
}

OrtStatus *SetGlobalIntraOpNumThreads(OrtThreadingOptions *threading, int threads)
{
    threading->threads = threads;
    return NULL;
}

void ReleaseThreadingOptions(OrtThreadingOptions *threading)
{
    free(threading);
}

OrtStatus *CreateEnvWithGlobalThreadPools(OrtLoggingLevel level, const char *name,
                                          const OrtThreadingOptions *threading, OrtEnv **env)
{
    (void)level, (void)name;
    TRY_ALLOCATE(*env, malloc(sizeof **env));
    (*env)->threads = threading ? threading->threads : 0;
    return NULL;
}

OrtStatus *CreateEnvWithCustomLoggerAndGlobalThreadPools(OrtLoggingFunction logger, void *user,
                                                         OrtLoggingLevel level, const char *name,
                                                         const OrtThreadingOptions *threading,
                                                         OrtEnv **env)
{
    (void)logger, (void)user;
    return CreateEnvWithGlobalThreadPools(level, name, threading, env);
}

OrtStatus *CreateEnvWithCustomLogger(OrtLoggingFunction logger, void *user, OrtLoggingLevel level,
                                     const char *name, OrtEnv **env)
{
    return CreateEnvWithCustomLoggerAndGlobalThreadPools(logger, user, level, name, NULL, env);
}

OrtStatus *CreateEnv(OrtLoggingLevel level, const char *name, OrtEnv **env)
{
    return CreateEnvWithGlobalThreadPools(level, name, NULL, env);
}

OrtStatus *CreateEnvWithOptions(const OrtEnvCreationOptions *options, OrtEnv **env)
{
    REQUIRE(options, "the options are NULL");
    return CreateEnvWithGlobalThreadPools(options->level, options->name, options->threading, env);
}

void ReleaseEnv(OrtEnv *env)
{
    free(env);
}
