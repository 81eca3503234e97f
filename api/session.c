/* Sessions and their settings. */
#include <stdlib.h>

#include "api/internal.h"
#include "core/system/threads.h"
#include "ops/fast/backend.h"

static Status set_up(karat_session *session)
{
    karat_model *model = session->model;
    session->runtime.backend = &fast_backend;
    session->runtime.weights = model->weights;
    session->runtime.observer.context = session;
    TRY((Status)karat_session_set_threads(session, 0));

    const char *cap = getenv("KARAT_ISA");
    TRY(error_context((Status)karat_session_set_isa(session, cap && *cap ? cap : "auto"),
                      "KARAT_ISA"));
    TRY_ALLOCATE(session->feed_of,
                 pool_allocate(&session->pool, (size_t)model->onnx.graph.value_count, sizeof(int)));
    return (Status)karat_session_select_outputs(session, NULL, 0);
}

karat_status karat_session_create(karat_model *model, karat_session **session)
{
    *session = NULL;
    if (model->info.unsupported)
        return api_fail(KARAT_UNSUPPORTED, "unsupported in this model: %s",
                        model->info.unsupported);
    karat_session *created = memory_allocate_zeroed(1, sizeof *created);
    if (!created)
        return KARAT_OUT_OF_MEMORY;
    atomic_fetch_add(&model->references, 1);
    created->model = model;

    Status status = set_up(created);
    if (status == STATUS_OK)
        *session = created;
    else
        karat_session_free(created);
    return (karat_status)status;
}

void karat_session_free(karat_session *session)
{
    if (!session)
        return;
    session_drop_outputs(session);
    runtime_release(&session->runtime);
    for (int i = 0; i < session->feed_count; i++)
        tensor_release(&session->held[i]);
    pool_free(&session->pool);
    karat_model_free(session->model);
    memory_free(session);
}

karat_model *karat_session_model(const karat_session *session)
{
    return session->model;
}

karat_status karat_session_set_mode(karat_session *session, karat_mode mode)
{
    if (mode != KARAT_FAST && mode != KARAT_EXACT)
        return api_fail(KARAT_BAD_INPUT, "%d is not a mode", (int)mode);
    session->runtime.mode = mode == KARAT_EXACT ? MODE_EXACT : MODE_FAST;
    if (mode == KARAT_FAST)
        session->runtime.precision = PRECISION_MODEL;
    return KARAT_OK;
}

karat_status karat_session_set_precision(karat_session *session, karat_precision precision)
{
    if ((unsigned)precision > KARAT_PRECISION_BF16)
        return api_fail(KARAT_BAD_INPUT, "%d is not a precision", (int)precision);
    session->runtime.precision = (Precision)precision;
    if (precision != KARAT_PRECISION_MODEL)
        session->runtime.mode = MODE_EXACT;
    return KARAT_OK;
}

karat_status karat_session_set_threads(karat_session *session, int threads)
{
    if (threads < 0 || threads > MAX_THREADS)
        return api_fail(KARAT_BAD_INPUT, "the number of threads must be from 0 (all) to %d, not %d",
                        MAX_THREADS, threads);
    session->runtime.threads = threads ? threads : (int)min_int(machine_cpus(), MAX_THREADS);
    return KARAT_OK;
}

karat_status karat_session_set_isa(karat_session *session, const char *isa)
{
    Isa chosen;
    if (!isa_choose(isa, &chosen))
        return api_fail(
            KARAT_BAD_INPUT,
            "\"%s\" is not an instruction set: use auto, avx512, avx2, neon or portable", isa);
    session->runtime.isa = chosen;
    return KARAT_OK;
}

void karat_session_set_seed(karat_session *session, uint64_t seed)
{
    session->runtime.seed = seed;
    session->runs = 0;
}

void karat_session_set_winograd(karat_session *session, int allowed)
{
    session->runtime.keeps_pixels_apart = !allowed;
}

void karat_session_set_time_limit(karat_session *session, double seconds)
{
    session->time_limit = seconds;
}

int karat_session_threads(const karat_session *session)
{
    return session->runtime.threads;
}

const char *karat_session_isa(const karat_session *session)
{
    return isa_name(session->runtime.isa);
}

void karat_session_cancel(karat_session *session)
{
    atomic_store(&session->runtime.cancelled, true);
}

static Status tell_watcher(void *context, int node, int value, const Tensor *tensor)
{
    const karat_session *session = context;
    const karat_model *model = session->model;
    if (session->watcher(session->watcher_user, &model->nodes[node],
                         model->onnx.graph.values[value].name, as_handle(tensor)) != 0)
        return fail(STATUS_CANCELLED, "the watcher cancelled the run");
    return STATUS_OK;
}

void karat_session_watch(karat_session *session, karat_watcher *watcher, void *user)
{
    session->watcher = watcher;
    session->watcher_user = user;
    session->runtime.observer.value = watcher ? tell_watcher : NULL;
}

static void tell_profiler(void *context, const StepReport *report)
{
    const karat_session *session = context;
    karat_step_info step = {.node_name = report->node_name,
                            .op_type = report->op_type,
                            .kernel = report->kernel,
                            .reference = report->reference,
                            .flops = report->flops,
                            .seconds = report->seconds,
                            .depth = report->depth};
    session->profiler(session->profiler_user, &step);
}

void karat_session_profile(karat_session *session, karat_profiler *profiler, void *user)
{
    session->profiler = profiler;
    session->profiler_user = user;
    session->runtime.observer.step = profiler ? tell_profiler : NULL;
}
