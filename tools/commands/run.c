/* karat run: one run, whose results are summed up or written to files. */
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"
#include "tools/formats/dump.h"
#include "tools/model/inputs.h"
#include "tools/model/session.h"
#include "tools/model/summary.h"
#include "tools/render/diff/precision.h"

typedef struct {
    InputOptions inputs;
    const char *output;
    int format; /* a TensorFormat */
    Strings tensors;
    bool all_tensors, json;
    SessionOptions session;
} Settings;

static const Option options[] = {
    {"-o, --output FILE|FOLDER",
     "an .npz with every result under its name; an .npy, .pb or .bin for a single result; or a "
     "folder with a file for each",
     TEXT(Settings, output)},
    {"--format npy|pb|raw",
     "of the files in a folder (default npy); pb writes output_N.pb in the model's order",
     CHOICE(Settings, format)},
    {"--tensor NAME", "also return this intermediate value; may be repeated",
     LIST(Settings, tensors)},
    {"--all-tensors", "also return the outputs of every node", FLAG(Settings, all_tensors)},
    {GROUP(Settings, inputs, input_options)},
    {GROUP(Settings, session, session_options)},
    {JSON_OPTION(Settings, json)},
    {0},
};

typedef struct {
    const Settings *settings;
    karat_session *session;
    Strings selected;   /* the model's outputs, and then those of --tensor */
    const char **files; /* for each of those, if they go to a folder */
    bool stopped;       /* by a failure in the watcher */

    Dump dump;
    Table table;
    json_t *outputs, *intermediates;
} Run;

/* Adds a hint to the recorded error, that the model has no tensor of this name. */
static void suggest_tensor(const karat_model *model, const char *name)
{
    Suggestion suggestion = {.typed = name};
    const karat_node_info *named = NULL;
    for (size_t n = 0; n < karat_model_node_count(model); n++) {
        const karat_node_info *node = karat_model_node(model, n);
        if (strcmp(node->name, name) == 0 && node->output_count > 0)
            named = node;
        for (size_t i = 0; i < node->output_count; i++)
            consider_spelling(&suggestion, node->outputs[i]);
    }
    if (named)
        set_error("%s (that is a node, and its output is \"%s\")", last_error(), named->outputs[0]);
    else if (suggestion.best)
        set_error("%s (did you mean %s?)", last_error(), suggestion.best);
    else
        set_error("%s (karat info --graph lists them)", last_error());
}

static bool select_results(Run *run)
{
    const karat_model *model = karat_session_model(run->session);
    for (size_t i = 0; i < karat_model_output_count(model); i++)
        strings_add(&run->selected, karat_model_output(model, i)->name);
    Strings extra = run->settings->tensors;
    for (size_t i = 0; i < extra.count; i++) {
        const char *name = extra.items[i];
        if (!check(karat_session_select_outputs(run->session, &name, 1))) {
            suggest_tensor(model, name);
            return false;
        }
        if (!strings_contain(run->selected, name))
            strings_add(&run->selected, name);
    }
    run->files = allocate(run->selected.count, sizeof *run->files);
    return check(karat_session_select_outputs(
        run->session, (const char *const *)run->selected.items, run->selected.count));
}

/* The outputs choose their files first, so that no intermediate displaces one. */
static bool begin_output(Run *run)
{
    const Settings *settings = run->settings;
    if (!settings->output)
        return !settings->format || fail("--format needs -o FOLDER");
    if (!dump_begin(&run->dump, settings->output, (TensorFormat)settings->format))
        return false;
    if (dump_holds_one_tensor(&run->dump) && (run->selected.count > 1 || settings->all_tensors))
        return fail("%s can hold one tensor, and there are more: give -o an .npz file or a folder",
                    settings->output);

    size_t outputs = karat_model_output_count(karat_session_model(run->session));
    for (size_t i = 0; i < run->selected.count; i++) {
        char *numbered = format_text("output_%zu", i);
        bool by_number = run->dump.format == FORMAT_PB && i < outputs;
        run->files[i] =
            dump_reserve_file(&run->dump, by_number ? numbered : run->selected.items[i]);
        free(numbered);
    }
    return true;
}

/* `output` is NULL for an intermediate. */
static bool deliver(Run *run, const char *name, const char *file, const karat_value_info *output,
                    const karat_tensor *tensor)
{
    const Settings *settings = run->settings;
    if (settings->json) {
        json_t *summary = summarise_as_json(name, tensor);
        if (file)
            json_object_set_new(summary, "file", json_text(file));
        json_array_append_new(output ? run->outputs : run->intermediates, summary);
    } else if (!settings->output) {
        summarise_in_table(&run->table, name, tensor);
    }
    return !settings->output || dump_add(&run->dump, name, file, output, tensor);
}

static int deliver_intermediate(void *user, const karat_node_info *node, const char *name,
                                const karat_tensor *tensor)
{
    (void)node;
    Run *run = user;
    if (!strings_contain(run->selected, name))
        run->stopped = !deliver(run, name, dump_reserve_file(&run->dump, name), NULL, tensor);
    return run->stopped;
}

static bool run_and_deliver(Run *run)
{
    karat_session *session = run->session;
    if (run->settings->all_tensors)
        karat_session_watch(session, deliver_intermediate, run);
    karat_status status = karat_session_run(session);
    karat_session_watch(session, NULL, NULL);
    bool ok = !run->stopped && check(status);

    for (size_t i = 0; ok && i < run->selected.count; i++) {
        const char *name = run->selected.items[i];
        /* A model may list an output twice, and an archive has each key once. */
        if (run->dump.format != FORMAT_NPZ ||
            !strings_contain((Strings){run->selected.items, i}, name))
            ok = deliver(run, name, run->files[i],
                         karat_model_output(karat_session_model(session), i),
                         karat_session_output(session, i));
    }
    return ok;
}

static void print_as_json(const Run *run, const karat_precision_report *report)
{
    json_t *document = json_pack("{sO sO}", "outputs", run->outputs, "tensors", run->intermediates);
    print_json(with_precision_report(document, report));
}

static void print_as_text(Run *run, const karat_precision_report *report)
{
    if (run->settings->output)
        print_line("wrote %zu tensor%s to %s", run->dump.count, plural(run->dump.count),
                   run->settings->output);
    else
        table_print(&run->table);
    if (report)
        printf("\n%s", report->text);
}

static ExitStatus run_model(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Run run = {.settings = settings,
               .table.columns = SUMMARY_COLUMNS,
               .outputs = json_array(),
               .intermediates = json_array()};
    table_headings(&run.table, SUMMARY_HEADINGS);
    Tensors inputs = {0};
    karat_precision_report *report = NULL;

    bool ok = open_session(arguments.items[0], &settings->session, &run.session) &&
              select_results(&run) &&
              load_inputs(&settings->inputs, karat_session_model(run.session), &inputs) &&
              feed_inputs(run.session, &inputs) && begin_output(&run) && run_and_deliver(&run) &&
              check_low_precision(run.session, settings->session.precision, &report);
    ok = dump_end(&run.dump, ok);
    if (ok && settings->json)
        print_as_json(&run, report);
    else if (ok)
        print_as_text(&run, report);

    karat_precision_report_free(report);
    tensors_release(&inputs);
    json_decref(run.outputs);
    json_decref(run.intermediates);
    strings_release(&run.table.cells);
    strings_release(&run.selected);
    free(run.files);
    karat_session_free(run.session);
    return exit_status(ok);
}

const Command run_command = {
    .name = "run",
    .arguments = "MODEL",
    .summary = "Run a model once",
    .details =
        "Without -o, prints the shape, range and mean of each result. With --precision tf32, f16 "
        "or\nbf16, also names the first tensor that overflows and the layers that lose most.\n\n"
        "    karat run model.onnx -i images=input.npy -o outputs.npz",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run_model,
};
