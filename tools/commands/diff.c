/* karat diff: is another runtime's result rounding or a bug, and in which layer? */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/formats/name_map.h"
#include "tools/model/inputs.h"
#include "tools/model/session.h"
#include "tools/render/diff/precision.h"
#include "tools/render/diff/report.h"

typedef struct {
    InputOptions inputs;
    int precision;
    double rtol, atol;
    Strings maps;
    const char *runner, *html, *extract;
    int iteration;
    bool brief, json;
    SessionOptions machine;
} Settings;

static const Settings defaults = {.rtol = NAN, .atol = NAN};

/* In the order of the option, which begins as karat_precision does. */
static const char *const precisions[] = {NULL,  "f64",  "f32",    "tf32",
                                         "f16", "bf16", "f16acc", "int8"};

static const Option options[] = {
    {"--precision f64|f32|tf32|f16|bf16|f16acc|int8",
     "what they ran in (default: guess); f16acc keeps its sums in f16 too",
     CHOICE(Settings, precision)},
    {"--rtol X", "judge by a plain threshold instead: atol + rtol * |expected|",
     NUMBER(Settings, rtol, 0, INFINITY)},
    {"--atol X", "as --rtol; the one that is left out is 0", NUMBER(Settings, atol, 0, INFINITY)},
    {"--map THEIRS=OURS|FILE",
     "a name that Karat cannot match itself, or a file with such lines or a JSON object",
     LIST(Settings, maps)},
    {"--runner NAME", "which of Polygraphy's runners to judge: the start of its name",
     TEXT(Settings, runner)},
    {"--iteration N", "which of Polygraphy's iterations, or which test_data_set (default 0)",
     INTEGER(Settings, iteration, 0, INT_MAX)},
    {"--html FILE", "also write the report as one self-contained page", TEXT(Settings, html)},
    {"--extract DIR", "write the faulty segment as a small ONNX test case",
     TEXT(Settings, extract)},
    {"--brief", "print the verdict without the table of tensors", FLAG(Settings, brief)},
    {GROUP(Settings, inputs, input_options)},
    {GROUP(Settings, machine, machine_options)},
    {JSON_OPTION(Settings, json)},
    {0},
};

typedef struct {
    const Settings *settings;
    const char *model_path;
    Strings theirs;
    karat_session *session;
    bool is_fed;
    TheirDump dump;
    karat_diff *diff;
    const karat_diff_report *report;
} Job;

static bool has_tolerance(const Settings *settings)
{
    return !isnan(settings->rtol) || !isnan(settings->atol);
}

/* ---- The inputs */

static bool feed_saved_inputs(Job *job, const char *path)
{
    TheirDump saved = {.iteration = job->settings->iteration};
    bool ok = read_dump(path, &saved);
    for (size_t i = 0; ok && i < saved.count; i++)
        ok = check(karat_session_set_input(job->session, saved.items[i].name,
                                           saved.items[i].tensor)) ||
             failed_in("%s", path);
    release_dump(&saved);
    return ok;
}

/* With no option, they come from the dump; and with no dump either, any will do. */
static bool feed(Job *job)
{
    InputOptions chosen = job->settings->inputs;
    job->is_fed = chosen.files.count > 0 || chosen.random.given || job->theirs.count == 0;
    if (!job->is_fed)
        return true;
    const char *only = chosen.files.count == 1 ? chosen.files.items[0] : "";
    if (is_polygraphy_dump(only))
        return feed_saved_inputs(job, only);
    if (chosen.files.count == 0 && !chosen.random.given) {
        notice("no inputs were given: using --random 0");
        chosen.random.given = true;
    }
    Tensors inputs;
    bool ok = load_inputs(&chosen, karat_session_model(job->session), &inputs) &&
              feed_inputs(job->session, &inputs);
    tensors_release(&inputs);
    return ok;
}

/* ---- Judging */

static bool judge(Job *job)
{
    const Settings *settings = job->settings;
    karat_diff_free(job->diff);
    bool ok = check(karat_diff_create(job->session, &job->diff)) &&
              check(karat_diff_set_precision(job->diff, precisions[settings->precision])) &&
              (!has_tolerance(settings) ||
               check(karat_diff_set_tolerance(job->diff, fmax(settings->rtol, 0),
                                              fmax(settings->atol, 0))));
    for (size_t i = 0; ok && i < settings->maps.count; i++)
        ok = apply_map(settings->maps.items[i], &job->dump, job->diff);
    return ok &&
           (job->theirs.count ? hand_over_dump(&job->dump, job->diff)
                              : check(karat_diff_add_fast(job->diff))) &&
           check(karat_diff_run(job->diff, &job->report));
}

/* A lone array has no name but its file's, such as result.npy. */
static bool could_be_the_output(const Job *job)
{
    if (job->theirs.count != 1 || job->settings->maps.count > 0 ||
        karat_model_output_count(karat_session_model(job->session)) != 1)
        return false;
    const char *path = job->theirs.items[0];
    TensorFormat format = format_of_path(path);
    return is_regular_file(path) && (format == FORMAT_NPY || format == FORMAT_RAW);
}

static bool judge_as_the_output(Job *job)
{
    const char *name = karat_model_output(karat_session_model(job->session), 0)->name;
    notice("taking %s for the model's output \"%s\"", job->theirs.items[0], name);
    free(job->dump.items[0].name);
    job->dump.items[0].name = format_text("%s", name);
    return judge(job);
}

static bool error_names_an_input(const karat_model *model)
{
    bool named = false;
    for (size_t i = 0; !named && i < karat_model_input_count(model); i++) {
        char *quoted = format_text("\"%s\"", karat_model_input(model, i)->name);
        named = strstr(last_error(), quoted);
        free(quoted);
    }
    return named;
}

static bool read_and_judge(Job *job)
{
    for (size_t i = 0; i < job->theirs.count; i++)
        if (!read_dump(job->theirs.items[i], &job->dump))
            return false;
    if (judge(job))
        return true;
    if (karat_diff_match_count(job->diff) == 0)
        return could_be_the_output(job) ? judge_as_the_output(job) : false;
    if (!job->is_fed && error_names_an_input(karat_session_model(job->session)))
        set_error("%s (the inputs that they ran on go after -i, or in the dump)", last_error());
    return false;
}

/* ---- The results */

static bool check_vacant(const char *folder)
{
    Strings entries = {0};
    bool vacant = !path_exists(folder) || (list_folder(folder, &entries) && entries.count == 0);
    strings_release(&entries);
    return vacant || fail("--extract: %s exists, and is not an empty folder", folder);
}

static bool extract(Job *job, const char *folder)
{
    const karat_diff_fault *fault = job->report->first_fault;
    if (!fault || !*fault->tensor->op) {
        notice("no node was found at fault, so nothing is extracted");
        return true;
    }
    Pending pending;
    bool ok = pending_begin(&pending, folder, PENDING_FOLDER) &&
              check(karat_diff_extract(job->diff, pending.path));
    return pending_end(&pending, ok);
}

static void print_report(const Job *job)
{
    if (job->settings->json) {
        print_json(report_json(job->diff, job->report));
        return;
    }
    if (!job->settings->brief) {
        print_tensor_table(job->diff, job->report);
        putchar('\n');
    }
    char *name = printable(file_name_of(job->model_path));
    printf("%s%s: %s", name, job->theirs.count ? "" : ", fast against exact", job->report->text);
    free(name);
}

static ExitStatus compare(Job *job)
{
    const Settings *settings = job->settings;
    if (!read_and_judge(job) || (settings->extract && !extract(job, settings->extract)) ||
        (settings->html &&
         !write_page(settings->html, file_name_of(job->model_path), job->diff, job->report)))
        return exit_status(false);
    print_report(job);
    if (job->report->verdict == KARAT_VERDICT_ROUNDING)
        return EXIT_OK;
    return job->report->verdict == KARAT_VERDICT_BUG ? EXIT_DIFFERENT : EXIT_UNDECIDED;
}

/* With no dump, a lower precision is emulated, and an overflow counts as its bug. */
static ExitStatus study_precision(Job *job)
{
    const Settings *settings = job->settings;
    if (settings->precision > KARAT_PRECISION_BF16)
        return exit_status(fail("%s cannot be emulated: give a dump to judge in it",
                                precisions[settings->precision]));
    if (settings->html || settings->extract || has_tolerance(settings))
        return exit_status(fail("--html, --extract, --rtol and --atol need a dump here"));
    karat_precision_report *report;
    if (!check(karat_precision_check(job->session, (karat_precision)settings->precision, &report)))
        return exit_status(false);

    bool overflows = report->first_overflow;
    if (settings->json) {
        json_t *study = with_precision_report(json_object(), report);
        print_json(json_pack("{ss sO ss sO}", "verdict", overflows ? "bug" : "rounding",
                             "first_fault", json_object_get(study, "first_overflow"), "precision",
                             precisions[settings->precision], "tensors",
                             json_object_get(study, "losses")));
        json_decref(study);
    } else {
        fputs(report->text, stdout);
    }
    karat_precision_report_free(report);
    return overflows ? EXIT_DIFFERENT : EXIT_OK;
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Job job = {.settings = settings,
               .model_path = arguments.items[0],
               .theirs = {arguments.items + 1, arguments.count - 1},
               .dump = {.runner = settings->runner, .iteration = settings->iteration}};
    ExitStatus status;
    if ((settings->extract && !check_vacant(settings->extract)) ||
        !open_session(job.model_path, &settings->machine, &job.session) || !feed(&job))
        status = exit_status(false);
    else if (job.theirs.count == 0 && settings->precision > KARAT_PRECISION_F32)
        status = study_precision(&job);
    else
        status = compare(&job);
    karat_diff_free(job.diff);
    release_dump(&job.dump);
    karat_session_free(job.session);
    return status;
}

const Command diff_command = {
    .name = "diff",
    .arguments = "MODEL [THEIRS...]",
    .summary = "Judge another runtime's tensors: rounding or a bug, and in which layer",
    .details =
        "THEIRS is an .npz, a folder of .npy, .pb or raw files, [NAME=]FILE, or the JSON of\n"
        "Polygraphy or trtexec. It may hold any of the model's tensors; the more, the sharper the\n"
        "answer. -i also takes the JSON of Polygraphy's --save-inputs.\n"
        "With no THEIRS, Karat's own fast mode is judged; or, with --precision tf32, f16 or bf16,\n"
        "the report names the first overflow and the layers that lose most in that type.\n"
        "Exit status: 0 rounding, 1 a bug, 3 undecided.\n\n"
        "    karat diff model.onnx theirs.npz -i input.npy --html report.html\n"
        "    karat diff model.onnx outputs.json -i inputs.json --extract case\n"
        "    karat diff model.onnx -i photo.jpg --precision f16",
    .options = options,
    .settings_size = sizeof(Settings),
    .defaults = &defaults,
    .run = run,
};
