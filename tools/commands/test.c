/* karat test: runs folders in ONNX's test-data layout, and compares the results. */
#include <math.h>
#include <stdlib.h>

#include "tools/cli/json.h"
#include "tools/command.h"
#include "tools/model/cases.h"
#include "tools/model/inputs.h"
#include "tools/model/session.h"

/* Those of ONNX's own runner. */
static const double DEFAULT_RTOL = 1e-3, DEFAULT_ATOL = 1e-7, BFLOAT16_RTOL = 0x1p-6;

typedef struct {
    double rtol, atol; /* NaN if not given */
    double peak_tol;
    bool json;
    SessionOptions session;
} Settings;

static const Option options[] = {
    {"--rtol X", "a float may differ by this share of its expected value (default 1e-3)",
     NUMBER(Settings, rtol, 0, INFINITY)},
    {"--atol X", "any element may differ by this much more (default 1e-7)",
     NUMBER(Settings, atol, 0, INFINITY)},
    {"--peak-tol X", "and a float by this share of its tensor's largest magnitude (default 0)",
     NUMBER(Settings, peak_tol, 0, INFINITY)},
    {GROUP(Settings, session, session_options)},
    {JSON_OPTION(Settings, json)},
    {0},
};

static double first_given(double flag, double from_file, double fallback)
{
    if (!isnan(flag))
        return flag;
    return isnan(from_file) ? fallback : from_file;
}

static Tolerance tolerance_for(const Settings *settings, Tolerance from_file, karat_type type)
{
    return (Tolerance){
        .rtol = first_given(settings->rtol, from_file.rtol,
                            type == KARAT_BFLOAT16 ? BFLOAT16_RTOL : DEFAULT_RTOL),
        .atol = first_given(settings->atol, from_file.atol, DEFAULT_ATOL),
        .peak_tol = settings->peak_tol,
        .any_float_type = settings->session.precision != KARAT_PRECISION_MODEL,
    };
}

static bool select_outputs(karat_session *session, const Tensors *expected)
{
    const char **names = allocate(expected->count, sizeof *names);
    for (size_t i = 0; i < expected->count; i++)
        names[i] = expected->items[i].name;
    bool ok = check(karat_session_select_outputs(session, names, expected->count));
    free(names);
    return ok;
}

/* Unless it gives EXIT_OK, the recorded error says why. */
static ExitStatus run_data_set(const Settings *settings, karat_session *session, const char *folder,
                               Tolerance from_file)
{
    Tensors inputs = {0}, expected = {0};
    bool ran = read_data_set(folder, karat_session_model(session), &inputs, &expected) &&
               feed_inputs(session, &inputs) && select_outputs(session, &expected) &&
               run_from_seed(session, &settings->session);
    ExitStatus status = ran ? EXIT_OK : EXIT_ERROR;
    for (size_t i = 0; status == EXIT_OK && i < expected.count; i++) {
        const karat_tensor *wanted = expected.items[i].tensor;
        if (!tensors_match(karat_session_output(session, i), wanted,
                           tolerance_for(settings, from_file, karat_tensor_type(wanted)))) {
            add_error_context("output \"%s\"", expected.items[i].name);
            status = EXIT_DIFFERENT;
        }
    }
    if (status != EXIT_OK)
        add_error_context("%s", file_name_of(folder));
    else /* so that none stands in for one that the next set lacks */
        for (size_t i = 0; i < inputs.count; i++)
            karat_session_set_input(session, inputs.items[i].name, NULL);
    tensors_release(&inputs);
    tensors_release(&expected);
    return status;
}

static ExitStatus run_case(const Settings *settings, const char *folder)
{
    Case found = {0};
    Tolerance from_file = {.rtol = NAN, .atol = NAN};
    karat_session *session = NULL;
    bool opened = read_case(folder, &found, &from_file) &&
                  open_session(found.model, &settings->session, &session);
    ExitStatus status = opened ? EXIT_OK : EXIT_ERROR;
    for (size_t i = 0; status == EXIT_OK && i < found.data_sets.count; i++)
        status = run_data_set(settings, session, found.data_sets.items[i], from_file);
    karat_session_free(session);
    release_case(&found);
    return status;
}

static void report_case(const char *folder, ExitStatus status, json_t *cases)
{
    static const char *const results[] = {"passed", "different", "error"};
    if (status == EXIT_ERROR)
        notice("%s: %s", folder, last_error());
    if (cases)
        json_array_append_new(cases, json_pack("{so ss so}", "folder", json_text(folder), "result",
                                               results[status], "reason",
                                               json_text(status == EXIT_OK ? NULL : last_error())));
    else if (status == EXIT_OK)
        print_line("ok      %s", folder);
    else
        print_line("FAILED  %s: %s", folder,
                   status == EXIT_ERROR ? "it could not be run" : last_error());
    fflush(stdout);
}

static ExitStatus run_cases(const Settings *settings, Strings folders)
{
    json_t *cases = settings->json ? json_array() : NULL;
    ExitStatus worst = EXIT_OK;
    size_t passed = 0;
    for (size_t i = 0; i < folders.count; i++) {
        show_progress(i, folders.count, folders.items[i]);
        ExitStatus status = run_case(settings, folders.items[i]);
        report_case(folders.items[i], status, cases);
        passed += status == EXIT_OK;
        worst = status > worst ? status : worst;
    }
    size_t failed = folders.count - passed;
    if (cases)
        print_json(json_pack("{sI sI so}", "passed", (json_int_t)passed, "failed",
                             (json_int_t)failed, "cases", cases));
    else
        print_line("%zu passed, %zu failed", passed, failed);
    return worst;
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    Strings folders = {0};
    bool found = true;
    for (size_t i = 0; found && i < arguments.count; i++)
        found = find_cases(arguments.items[i], &folders);
    ExitStatus status = found ? run_cases(parsed, folders) : exit_status(false);
    strings_release(&folders);
    return status;
}

const Command test_command = {
    .name = "test",
    .arguments = "FOLDER...",
    .summary = "Run folders in ONNX test-data layout and check their outputs",
    .details = "Searches for folders with a model.onnx and test_data_set_N/{input,output}_N.pb. "
               "A data.json\nbeside the model may set rtol and atol, which the flags override. The "
               "exit status is 1 if an\noutput differs, and 2 if a folder cannot be run.\n\n"
               "    karat test tests/data/cases --mode exact",
    .options = options,
    .settings_size = sizeof(Settings),
    .defaults = &(const Settings){.rtol = NAN, .atol = NAN},
    .run = run,
};
