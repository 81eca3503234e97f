/* karat diff: is another runtime's result rounding or a bug, and in which layer? */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/commands/diff/job.h"

static const Settings defaults = {.rtol = NAN, .atol = NAN, .tolerance = NAN, .iteration = -1};

static const char *const tasks[] = {NULL, "detect", "pose", "classify", "none"};

static const Option options[] = {
    {"--precision f64|f32|tf32|f16|bf16|f16acc|int8",
     "the coarsest that a layer of theirs may use (default: any that the dump shows)",
     CHOICE(Settings, precision)},
    {"--rtol X", "judge by a plain threshold instead: atol + rtol * |expected|",
     NUMBER(Settings, rtol, 0, INFINITY)},
    {"--atol X", "as --rtol; the one that is left out is 0", NUMBER(Settings, atol, 0, INFINITY)},
    {"--tolerance X", "with no dump: the outputs' relative RMS error to stay within (default 0.01)",
     NUMBER(Settings, tolerance, 0, INFINITY)},
    {"--task detect|pose|classify|none",
     "how to decode the answer (default: by the outputs' shapes)", CHOICE(Settings, task)},
    {"--decode NAME=VALUE", "an option of that task's command, such as conf=0.5 or head=yolov8",
     LIST(Settings, decoding)},
    {"--map THEIRS=OURS|FILE",
     "a name that Karat cannot match itself, or a file with such lines or a JSON object",
     LIST(Settings, maps)},
    {"--runner NAME", "which of Polygraphy's runners to judge: the start of its name",
     TEXT(Settings, runner)},
    {"--iteration N", "only this iteration of Polygraphy's, or this test_data_set (default: all)",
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

/* ---- Judging */

static bool set_decoding(const char *choice, karat_diff *diff)
{
    const char *separator = strchr(choice, '=');
    if (!separator)
        return fail("--decode takes NAME=VALUE, and got \"%s\"", choice);
    char *name = format_text("%.*s", (int)(separator - choice), choice);
    bool ok = check(karat_diff_set_decoding(diff, name, separator + 1));
    free(name);
    return ok;
}

static bool judge(Job *job)
{
    const Settings *settings = job->settings;
    karat_diff_free(job->diff);
    bool ok = check(karat_diff_create(job->session, &job->diff)) &&
              check(karat_diff_set_precision(job->diff, precision_names[settings->precision])) &&
              check(karat_diff_set_task(job->diff, tasks[settings->task])) &&
              (!has_tolerance(settings) ||
               check(karat_diff_set_tolerance(job->diff, fmax(settings->rtol, 0),
                                              fmax(settings->atol, 0))));
    for (size_t i = 0; ok && i < settings->maps.count; i++)
        ok = apply_map(settings->maps.items[i], &job->dump, job->diff);
    for (size_t i = 0; ok && i < settings->decoding.count; i++)
        ok = set_decoding(settings->decoding.items[i], job->diff);
    if (ok)
        karat_diff_watch(job->diff, show_stage, job);
    ok = ok &&
         (job->theirs.count ? hand_over_dump(&job->dump, job->diff)
                            : check(karat_diff_add_fast(job->diff))) &&
         check(karat_diff_run(job->diff, &job->report));
    end_progress();
    return ok;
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

/* The first run's dump tells how many there are, unless the inputs have. */
static bool read_theirs(Job *job)
{
    int number = iteration_of(job);
    job->theirs =
        job->dump_for_each ? (Strings){job->all_theirs.items + number, 1} : job->all_theirs;
    release_dump(&job->dump);
    job->dump =
        (TheirDump){.runner = job->settings->runner, .iteration = job->dump_for_each ? 0 : number};
    for (size_t i = 0; i < job->theirs.count; i++)
        if (!read_dump(job->theirs.items[i], &job->dump))
            return false;
    size_t held = job->dump.run_count ? job->dump.run_count : 1;
    if (job->run > 0 || job->dump_for_each || !job->theirs.count || job->settings->iteration >= 0)
        return true;
    if (job->sets.count > held)
        return fail("there are %zu sets of inputs, and their tensors for %zu: give a dump for each",
                    job->sets.count, held);
    if (!job->is_fed || job->run_count > held)
        job->run_count = held;
    if (job->run_count < held)
        notice(
            "the dump has %zu runs, and there are inputs for the first %zu (--iteration chooses)",
            held, job->run_count);
    return true;
}

static bool read_and_judge(Job *job)
{
    if (!feed_run(job) || !read_theirs(job))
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

static bool extract(karat_diff *diff, const karat_diff_report *report, const char *folder)
{
    const karat_diff_fault *fault = report->first_fault;
    if (!fault || !*fault->tensor->op) {
        notice("no node was found at fault, so nothing is extracted");
        return true;
    }
    Pending pending;
    bool ok = pending_begin(&pending, folder, PENDING_FOLDER) &&
              check(karat_diff_extract(diff, pending.path));
    return pending_end(&pending, ok);
}

/* What the runs have given so far. The details are kept of the gravest alone. */
typedef struct {
    karat_diff *diff;
    const karat_diff_report *report;
    size_t run;
    json_t *runs;
    Strings lines;
} Results;

static int gravity(const karat_diff_report *report)
{
    return report->verdict == KARAT_VERDICT_BUG         ? 4
           : report->verdict == KARAT_VERDICT_UNDECIDED ? 2
                                                        : report->answer_changed != 0;
}

static void add_result(Job *job, Results *results)
{
    const karat_diff_report *report = job->report;
    const char *file = job->sets.count > 1 ? job->sets.items[iteration_of(job)].items[0] : NULL;
    char *label = file ? format_text("%s", file) : format_text("%d", iteration_of(job));
    if (job->settings->json && job->run_count > 1) {
        json_t *run = report_json(job->diff, report);
        json_object_set_new(run, "input", json_text(label));
        json_array_append_new(results->runs, run);
    }
    char *line = format_text("input %s: %s%s%s", label, report->headline,
                             report->answer_count ? " Answer: " : "",
                             report->answer_count ? report->answer[0] : "");
    strings_add(&results->lines, line);
    free(line);
    free(label);
    if (results->diff && gravity(report) <= gravity(results->report))
        return;
    karat_diff_free(results->diff);
    results->diff = job->diff;
    results->report = report;
    results->run = job->run;
    job->diff = NULL;
}

static void print_results(const Job *job, const Results *results)
{
    const karat_diff_report *report = results->report;
    if (job->settings->json) {
        json_t *document = report_json(results->diff, report);
        if (job->run_count > 1)
            json_object_set(document, "runs", results->runs);
        print_json(document);
        return;
    }
    char *name = printable(file_name_of(job->model_path));
    printf("%s\n", report->headline);
    for (size_t i = 0; job->run_count > 1 && i < results->lines.count; i++)
        print_line("%s %s", i == results->run ? "*" : " ", results->lines.items[i]);
    printf("%s%s%s: %s", name, job->theirs.count ? "" : ", fast against exact",
           job->run_count > 1 ? ", on the input marked *" : "", details_of(report));
    free(name);
    if (!job->settings->brief) {
        putchar('\n');
        print_tensor_table(results->diff, report);
    }
}

static bool judge_runs(Job *job, Results *results)
{
    const Settings *settings = job->settings;
    if (!isnan(settings->tolerance))
        return fail("--tolerance goes with --precision f16 or bf16 and no dump; a dump takes "
                    "--rtol and --atol");
    do {
        if (!read_and_judge(job))
            return job->run_count > 1 ? failed_in("input %zu", job->run) : false;
        add_result(job, results);
    } while (++job->run < job->run_count);
    return (!settings->extract || extract(results->diff, results->report, settings->extract)) &&
           (!settings->html || write_page(settings->html, file_name_of(job->model_path),
                                          results->diff, results->report));
}

static ExitStatus compare(Job *job)
{
    Results results = {.runs = json_array()};
    bool ok = judge_runs(job, &results);
    ExitStatus status = !ok                                                 ? exit_status(false)
                        : results.report->verdict == KARAT_VERDICT_ROUNDING ? EXIT_OK
                        : results.report->verdict == KARAT_VERDICT_BUG      ? EXIT_DIFFERENT
                                                                            : EXIT_UNDECIDED;
    if (ok)
        print_results(job, &results);
    karat_diff_free(results.diff);
    json_decref(results.runs);
    strings_release(&results.lines);
    return status;
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Job job = {.settings = settings, .model_path = arguments.items[0]};
    ExitStatus status;
    if ((settings->extract && !check_vacant(settings->extract)) ||
        !open_session(job.model_path, &settings->machine, &job.session) ||
        !plan_runs(&job, (Strings){arguments.items + 1, arguments.count - 1}))
        status = exit_status(false);
    else if (job.all_theirs.count == 0 && settings->precision > KARAT_PRECISION_F32)
        status = study_precision(&job);
    else
        status = compare(&job);
    karat_diff_free(job.diff);
    release_dump(&job.dump);
    release_sets(&job.sets);
    strings_release(&job.all_theirs);
    strings_release(&job.fed);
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
        "answer. Names may be those of PyTorch's modules. -i also takes the JSON of Polygraphy's\n"
        "--save-inputs. For several sets of inputs, give a dump for each, in the same order.\n"
        "With no THEIRS, Karat's own fast mode is judged. With --precision f16 or bf16 as well, "
        "the\n"
        "report names the first overflow and the layers to keep in float32; with int8, it ranks\n"
        "the layers of a QDQ model by what quantising each one costs.\n"
        "Exit status: 0 rounding, 1 a bug, 3 undecided.\n\n"
        "    karat diff model.onnx theirs.npz -i input.npy --html report.html\n"
        "    karat diff model.onnx outputs.json -i inputs.json --extract case\n"
        "    karat diff model.onnx -i photo.jpg --precision f16 --tolerance 0.001",
    .options = options,
    .settings_size = sizeof(Settings),
    .defaults = &defaults,
    .run = run,
};
