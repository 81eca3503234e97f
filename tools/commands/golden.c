/* karat golden: writes a bundle of inputs and their exact results. */
#include <stdlib.h>

#include "tools/command.h"
#include "tools/formats/hashing.h"
#include "tools/model/inputs.h"
#include "tools/model/session.h"
#include "tools/model/sets.h"
#include "tools/render/diff/precision.h"

typedef struct {
    InputOptions inputs;
    int random_sets;
    const char *output;
    int format;
    Strings tensors;
    bool all_tensors, json;
    SessionOptions session;
} Settings;

static const Option options[] = {
    {"-o, --output DIR", "the bundle; an earlier one there is replaced", TEXT(Settings, output)},
    {"--format npy|pb|raw",
     "also write each tensor for NumPy, or raw for trtexec (default: pb only)",
     CHOICE(Settings, format)},
    {"--tensor NAME", "also keep this intermediate value", LIST(Settings, tensors)},
    {"--all-tensors", "also keep every intermediate value", FLAG(Settings, all_tensors)},
    {"--sets N", "with --random: this many data sets, from SEED, SEED + 1 and so on",
     INTEGER(Settings, random_sets, 1, INT_MAX)},
    {GROUP(Settings, inputs, input_options)},
    {GROUP(Settings, session, session_options)},
    {JSON_OPTION(Settings, json)},
    {0},
};

typedef struct {
    const Settings *settings;
    karat_session *session;
    karat_golden *golden;
    size_t set_count;
    karat_precision_report *precision_report; /* on the first set */
} Job;

/* File names without their folders, so that the bundle is the same wherever it is made. */
static char *label_of(const InputOptions *inputs)
{
    char *label = format_text("%s", "");
    for (size_t i = 0; i < inputs->files.count; i++)
        append_text(&label, "%s%s", i ? ", " : "", file_name_of(inputs->files.items[i]));
    if (inputs->random.given)
        append_text(&label, "%srandom %llu", *label ? ", " : "",
                    (unsigned long long)inputs->random.value);
    return label;
}

static bool add_set(Job *job, Strings files, size_t index)
{
    const Settings *settings = job->settings;
    InputOptions chosen = settings->inputs;
    chosen.files = files;
    chosen.random.value += index;
    char *label = label_of(&chosen);
    show_progress(index, job->set_count, label);

    Tensors inputs;
    bool ok = load_inputs(&chosen, karat_session_model(job->session), &inputs) &&
              feed_inputs(job->session, &inputs) && check(karat_golden_add(job->golden, label));
    if (ok && index == 0)
        ok = check_low_precision(job->session, settings->session.precision, &job->precision_report);
    for (size_t i = 0; ok && i < inputs.count; i++) /* the next set may feed other values */
        karat_session_set_input(job->session, inputs.items[i].name, NULL);
    if (!ok && job->set_count > 1)
        add_error_context("data set %zu (%s)", index, label);
    tensors_release(&inputs);
    free(label);
    return ok;
}

static bool fill_bundle(Job *job, const InputSets *sets, const char *folder)
{
    static const char *const formats[] = {"pb", "npy", "pb", "raw"};
    const Settings *settings = job->settings;
    bool ok = check(karat_golden_create(job->session, folder, formats[settings->format], hash_bytes,
                                        &job->golden)) &&
              (!settings->all_tensors || check(karat_golden_include(job->golden, NULL)));
    for (size_t i = 0; ok && i < settings->tensors.count; i++)
        ok = check(karat_golden_include(job->golden, settings->tensors.items[i]));
    for (size_t i = 0; ok && i < job->set_count; i++)
        ok = add_set(job, sets->items[i % sets->count], i);
    ok = ok && check(karat_golden_finish(job->golden));
    karat_golden_free(job->golden);
    return ok;
}

/* The library's own work goes inside a pending folder, so that not even a kill leaves any behind.
 */
static bool write_bundle(Job *job, const InputSets *sets)
{
    const Settings *settings = job->settings;
    if (settings->random_sets && (!settings->inputs.random.given || sets->count > 1))
        return fail("--sets goes with --random, and with one file at most for each input");
    job->set_count = settings->random_sets ? (size_t)settings->random_sets : sets->count;
    if (!check(karat_golden_check_folder(settings->output)))
        return false;
    Pending pending;
    bool ok = pending_begin(&pending, settings->output, PENDING_REPLACE) &&
              fill_bundle(job, sets, pending.path);
    return pending_end(&pending, ok);
}

static void print_result(const Job *job)
{
    const char *folder = job->settings->output;
    if (job->settings->json) {
        json_t *document = json_pack("{so sI}", "bundle", json_text(folder), "data_sets",
                                     (json_int_t)job->set_count);
        print_json(with_precision_report(document, job->precision_report));
        return;
    }
    print_line("wrote %s, with %zu data set%s", folder, job->set_count, plural(job->set_count));
    if (job->precision_report)
        printf("\n%s", job->precision_report->text);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    if (!settings->output)
        return exit_status(fail("golden needs -o DIR, the folder for the bundle"));
    if (settings->session.mode == CHOSE_FAST)
        return exit_status(fail("a bundle is made in exact mode: fast varies with the CPU"));

    Job job = {.settings = settings};
    InputSets sets = {0};
    bool ok = open_session(arguments.items[0], &settings->session, &job.session) &&
              sort_into_sets(settings->inputs.files, karat_session_model(job.session), &sets) &&
              write_bundle(&job, &sets);
    if (ok)
        print_result(&job);
    karat_precision_report_free(job.precision_report);
    release_sets(&sets);
    karat_session_free(job.session);
    return exit_status(ok);
}

const Command golden_command = {
    .name = "golden",
    .arguments = "MODEL",
    .summary = "Write a bundle of inputs and their exact outputs, the same on every machine",
    .details =
        "The bundle is ONNX test data with a manifest of hashes. More files than the model has\n"
        "inputs, or a folder of files, make several data sets; with several inputs, give one .npz\n"
        "or one folder for each set, or -i NAME=FOLDER for each input.\n\n"
        "    karat golden model.onnx -i inputs/ -o golden --format raw\n"
        "    karat golden model.onnx --random 1 --sets 4 --all-tensors -o golden",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};
