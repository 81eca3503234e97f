/* karat bench: how long a model takes to load and to run. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/command.h"
#include "tools/model/inputs.h"
#include "tools/model/profile.h"
#include "tools/model/session.h"

/* Without --runs: enough for a steady median, and soon over. */
enum { DEFAULT_MS = 2000, FEWEST_RUNS = 3, MOST_RUNS = 10000 };

typedef struct {
    int runs, warmup;
    bool profile, json;
    InputOptions inputs;
    SessionOptions session;
} Settings;

static const Option options[] = {
    {"--runs N", "the runs to time (default: as many as fit in two seconds)",
     INTEGER(Settings, runs, 1, INT_MAX)},
    {"--warmup N", "the runs before those; the first packs the weights (default 1)",
     INTEGER(Settings, warmup, 1, INT_MAX)},
    {"--profile", "give the time and GFLOP/s of each step, and mark those on reference kernels",
     FLAG(Settings, profile)},
    {GROUP(Settings, inputs, input_options)},
    {GROUP(Settings, session, session_options)},
    {JSON_OPTION(Settings, json)},
    {0},
};

typedef struct {
    double load_ms, first_run_ms;
    Samples runs_ms;
    Profile profile;
} Timings;

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* getrusage would also count the process that started this one. 0 if it is not known. */
static double peak_memory_mb(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    double kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtod(line + strlen(key), NULL);
    fclose(status);
    return kibibytes * 1024 / 1e6;
}

/* Random numbers can decide shapes, as the length of a speech, so each run draws the same. */
static bool timed_run(const Settings *settings, karat_session *session, double *ms)
{
    double start = now_ms();
    bool ok = run_from_seed(session, &settings->session);
    *ms = now_ms() - start;
    return ok;
}

static bool wants_more(const Settings *settings, size_t done, double spent_ms)
{
    if (settings->runs)
        return done < (size_t)settings->runs;
    return done < FEWEST_RUNS || (done < MOST_RUNS && spent_ms < DEFAULT_MS);
}

static bool time_runs(const Settings *settings, karat_session *session, Timings *timings)
{
    double ms;
    bool ok = timed_run(settings, session, &timings->first_run_ms);
    for (int i = 1; ok && i < settings->warmup; i++)
        ok = timed_run(settings, session, &ms);

    Samples *runs = &timings->runs_ms;
    for (double spent = 0; ok && wants_more(settings, runs->count, spent); spent += ms) {
        if (settings->profile)
            profile_next_run(&timings->profile, session);
        ok = timed_run(settings, session, &ms);
        *APPEND(runs->items, runs->count) = ms;
    }
    return ok;
}

static void print_as_json(const Settings *settings, karat_session *session, const Tensors *inputs,
                          Timings *timings)
{
    json_t *shapes = json_array();
    for (size_t i = 0; i < inputs->count; i++) {
        const karat_tensor *tensor = inputs->items[i].tensor;
        json_array_append_new(
            shapes, json_pack("{so so}", "name", json_text(inputs->items[i].name), "shape",
                              json_shape(karat_tensor_rank(tensor), karat_tensor_dims(tensor))));
    }
    Samples runs = timings->runs_ms;
    json_t *document = json_pack(
        "{sf sf sf sf sf sI si ss ss sf so}", "load_ms", timings->load_ms, "first_run_ms",
        timings->first_run_ms, "median_ms", quantile(runs, 0.5), "min_ms", quantile(runs, 0),
        "max_ms", quantile(runs, 1), "runs", (json_int_t)runs.count, "threads",
        karat_session_threads(session), "isa", karat_session_isa(session), "mode",
        mode_name(&settings->session), "peak_memory_mb", peak_memory_mb(), "inputs", shapes);
    if (settings->profile)
        json_object_set_new(document, "steps", profile_as_json(&timings->profile));
    print_json(document);
}

static void print_as_text(const Settings *settings, karat_session *session, const Tensors *inputs,
                          Timings *timings)
{
    double peak = peak_memory_mb();
    if (settings->profile)
        print_profile(&timings->profile);
    for (size_t i = 0; i < inputs->count; i++) {
        const karat_tensor *tensor = inputs->items[i].tensor;
        print_line("input      %s %s", inputs->items[i].name,
                   shape_text(karat_tensor_rank(tensor), karat_tensor_dims(tensor)).text);
    }
    int threads = karat_session_threads(session);
    Samples runs = timings->runs_ms;
    print_line("engine     %s, %s, %d thread%s", mode_name(&settings->session),
               karat_session_isa(session), threads, plural((size_t)threads));
    print_line("memory     %.0f MB at the peak", peak);
    print_line("load       %.3f ms", timings->load_ms);
    print_line("first run  %.3f ms", timings->first_run_ms);
    print_line("median     %.3f ms (min %.3f, max %.3f, %zu run%s)", quantile(runs, 0.5),
               quantile(runs, 0), quantile(runs, 1), runs.count, plural(runs.count));
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Timings timings = {0};
    Tensors inputs = {0};
    karat_session *session;

    double start = now_ms();
    bool ok = open_session(arguments.items[0], &settings->session, &session);
    timings.load_ms = now_ms() - start;

    ok = ok && load_inputs(&settings->inputs, karat_session_model(session), &inputs) &&
         feed_inputs(session, &inputs) && time_runs(settings, session, &timings);
    if (ok)
        (settings->json ? print_as_json : print_as_text)(settings, session, &inputs, &timings);

    profile_release(&timings.profile);
    free(timings.runs_ms.items);
    tensors_release(&inputs);
    karat_session_free(session);
    return exit_status(ok);
}

const Command bench_command = {
    .name = "bench",
    .arguments = "MODEL",
    .summary = "Time a model, or each of its steps",
    .details = "Inputs that no file gives are generated. The load is the opening of the file; the "
               "first run\nalso plans the steps and packs the weights.\n\n"
               "    karat bench model.onnx --threads 1 --profile",
    .options = options,
    .settings_size = sizeof(Settings),
    .defaults = &(const Settings){.warmup = 1, .inputs.random.given = true},
    .run = run,
};
