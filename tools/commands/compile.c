/* karat compile: one file with a model and its packed weights. */
#include <stdlib.h>
#include <string.h>

#include "tools/cli/json.h"
#include "tools/command.h"
#include "tools/model/inputs.h"
#include "tools/model/session.h"
#include "tools/model/shapes.h"

typedef struct {
    const char *output;
    InputOptions inputs;
    SessionOptions session;
    bool json;
} Settings;

static const Option options[] = {
    {"-o, --output FILE", "where to write, such as model.karat", TEXT(Settings, output)},
    {GROUP(Settings, inputs, input_options)},
    {GROUP(Settings, session, machine_options)},
    {JSON_OPTION(Settings, json)},
    {0},
};

/* Sizes only steer the choice of kernels, so a guess costs at worst some packing on opening. */
static int64_t usual_size(const char *dimension_name)
{
    enum { COLOURS = 3, SIDE = 224 };
    return dimension_name && strcasestr(dimension_name, "channel") ? COLOURS : SIDE;
}

/* Adds a value of --shape for each input whose sizes are open. */
static void guess_shapes(const karat_model *model, Strings *guesses)
{
    size_t count = karat_model_input_count(model);
    Shape *shapes = allocate(count, sizeof *shapes);
    read_shapes((Strings){0}, model, shapes);
    for (size_t i = 0; i < count; i++) {
        const karat_value_info *info = karat_model_input(model, i);
        if (settle_shape(model, shapes, i) || info->rank < 0)
            continue;
        for (int axis = 0; axis < info->rank; axis++)
            if (shapes[i].dims[axis] < 0)
                shapes[i].dims[axis] = usual_size(info->dim_names[axis]);
        char *guess = format_text("%s=%s", info->name, shape_text(info->rank, shapes[i].dims).text);
        notice("assuming --shape %s; give your usual sizes if they differ", guess);
        strings_add(guesses, guess);
        free(guess);
    }
    free(shapes);
}

/* A run packs the weights that it needs, and the model keeps them. */
static bool pack_weights(karat_session *session, InputOptions given)
{
    const karat_model *model = karat_session_model(session);
    Strings guesses = {0};
    if (given.files.count == 0 && given.shapes.count == 0) {
        guess_shapes(model, &guesses);
        given.shapes = guesses;
    }
    given.random.given = true;

    Tensors inputs;
    bool ok = load_inputs(&given, model, &inputs) && feed_inputs(session, &inputs);
    if (ok && !check(karat_session_run(session)))
        ok = given.files.count == 0 && failed_in("on generated inputs (-i gives real ones)");
    tensors_release(&inputs);
    strings_release(&guesses);
    return ok;
}

typedef struct {
    FILE *stream;
    size_t size;
} Sink;

/* pending_end finds a write that failed, and names the cause. */
static int append(void *user, const void *bytes, size_t size)
{
    Sink *sink = user;
    if (!ferror(sink->stream))
        sink->size += fwrite(bytes, 1, size, sink->stream);
    return 0;
}

static bool compile(const Settings *settings, karat_session *session)
{
    Pending pending;
    bool ok = pending_begin(&pending, settings->output, PENDING_FILE) &&
              pack_weights(session, settings->inputs);
    Sink sink = {pending.stream, 0};
    ok = ok && check(karat_model_compile(karat_session_model(session), append, &sink));
    if (!pending_end(&pending, ok))
        return false;

    const char *isa = karat_session_isa(session);
    if (settings->json)
        print_json(json_pack("{so sI ss}", "output", json_text(settings->output), "bytes",
                             (json_int_t)sink.size, "isa", isa));
    else
        print_line("wrote %s: %zu bytes, packed for %s", settings->output, sink.size, isa);
    return true;
}

static ExitStatus run(const void *untyped, Strings arguments)
{
    const Settings *settings = untyped;
    if (!settings->output)
        return exit_status(fail("compile needs -o FILE, such as -o model.karat"));
    karat_session *session;
    bool ok = open_session(arguments.items[0], &settings->session, &session) &&
              compile(settings, session);
    karat_session_free(session);
    return exit_status(ok);
}

const Command compile_command = {
    .name = "compile",
    .arguments = "MODEL",
    .summary = "Write a model with its packed weights, as one file that opens at once",
    .details = "The file is accepted wherever a model is. On another CPU or release it still "
               "opens, and\npacks the weights again. The model is run once, on generated inputs "
               "unless -i gives some.\n\n    karat compile model.onnx -o model.karat",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};
