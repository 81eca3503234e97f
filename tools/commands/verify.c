/* karat verify: checks a golden bundle to the bit, or the weights of a compiled model. */
#include "tools/cli/json.h"
#include "tools/command.h"
#include "tools/formats/file.h"
#include "tools/model/audit.h"

enum { SHOWN_PROBLEMS = 20 };

typedef struct {
    SessionOptions machine;
    bool json;
} Settings;

static const Option options[] = {
    {GROUP(Settings, machine, machine_options)},
    {JSON_OPTION(Settings, json)},
    {0},
};

static bool audit_compiled(const char *path, const SessionOptions *machine, Audit *audit)
{
    karat_model *model = NULL;
    karat_set_memory_limit(machine->memory_limit);
    if (!check(karat_model_open(path, &model)))
        return false;
    bool ok = karat_model_describe(model)->compiled_by ||
              fail("%s is an ONNX model, which has no checksums: verify takes the folder of a "
                   "golden bundle, or a compiled model",
                   path);
    karat_status status = ok ? karat_model_verify(model) : KARAT_OK;
    if (status == KARAT_INVALID_MODEL)
        strings_add(&audit->problems, karat_last_error());
    else
        ok = ok && check(status);
    karat_model_free(model);
    return ok;
}

static void print_audit(const char *path, bool is_bundle, const Audit *audit)
{
    size_t count = audit->problems.count;
    for (size_t i = 0; i < count && i < SHOWN_PROBLEMS; i++)
        print_line("%s", audit->problems.items[i]);
    if (count > SHOWN_PROBLEMS)
        print_line("and %zu more", count - SHOWN_PROBLEMS);

    if (count)
        print_line("%s: FAILED, with %zu difference%s", path, count, plural(count));
    else if (is_bundle)
        print_line("%s: ok, %zu tensor%s in %zu data set%s computed again with the same bits", path,
                   audit->tensors, plural(audit->tensors), audit->sets, plural(audit->sets));
    else
        print_line("%s: ok, the graph and the weights match their checksums", path);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    const char *path = arguments.items[0];
    bool is_bundle = is_folder(path);
    if (settings->machine.seed.given)
        return exit_status(fail("--seed has no place here: a bundle records its own"));

    Audit audit = {0};
    bool ok = is_bundle ? audit_bundle(path, &settings->machine, &audit)
                        : audit_compiled(path, &settings->machine, &audit);
    size_t count = audit.problems.count;
    if (ok && settings->json)
        print_json(json_pack("{sb ss sI sI so}", "ok", count == 0, "kind",
                             is_bundle ? "bundle" : "compiled", "data_sets", (json_int_t)audit.sets,
                             "tensors", (json_int_t)audit.tensors, "problems",
                             json_texts((const char *const *)audit.problems.items, count)));
    else if (ok)
        print_audit(path, is_bundle, &audit);
    strings_release(&audit.problems);
    return ok && count ? EXIT_DIFFERENT : exit_status(ok);
}

const Command verify_command = {
    .name = "verify",
    .arguments = "DIR|FILE.karat",
    .summary = "Check a golden bundle to the bit, or the weights of a compiled model",
    .details = "Checks each file of the bundle against its manifest, then runs the model again and "
               "compares\nthe bits. The exit status is 1 if anything differs.\n\n"
               "    karat verify golden\n"
               "    karat verify model.karat",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};
