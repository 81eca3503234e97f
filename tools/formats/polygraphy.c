/* What Polygraphy writes, where ARRAY is {"array": the base64 of a .npy file}:
 *
 *     --save-outputs   {"lst": [[RUNNER, [{"outputs": {NAME: {"values": ARRAY}}}, ...]], ...]}
 *     --save-inputs    [{NAME: ARRAY}, ...], or one of those objects
 */
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/npy.h"
#include "tools/formats/theirs.h"

static bool read_array(json_t *entry, karat_tensor **tensor)
{
    json_t *values = json_object_get(entry, "values"), *holder = values ? values : entry;
    json_t *text = json_object_get(holder, "array");
    if (json_object_get(holder, "tensor"))
        return fail("it is a pickled PyTorch tensor, and those are refused: have the runner return "
                    "NumPy arrays");
    if (!json_is_string(text))
        return fail("it is not an array as Polygraphy or trtexec writes one");

    size_t length = json_string_length(text), size = BASE64_DECODE_LENGTH(length);
    uint8_t *bytes = allocate(size + 1, 1);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    bool ok = ((base64_decode_update(&decoder, &size, bytes, length, json_string_value(text)) &&
                base64_decode_final(&decoder)) ||
               fail("it is not valid base64")) &&
              npy_decode(bytes, size, tensor);
    free(bytes);
    return ok;
}

static bool read_arrays(json_t *arrays, TheirDump *dump)
{
    if (json_object_size(arrays) == 0)
        return fail("it holds no tensors as Polygraphy or trtexec writes them");
    for (void *at = json_object_iter(arrays); at; at = json_object_iter_next(arrays, at)) {
        const char *name = json_object_iter_key(at);
        karat_tensor *tensor;
        if (!read_array(json_object_iter_value(at), &tensor))
            return failed_in("tensor \"%s\"", name);
        add_dumped(dump, name, tensor);
    }
    return true;
}

static bool choose_iteration(json_t *iterations, TheirDump *dump, json_t **iteration)
{
    dump->run_count = json_array_size(iterations);
    *iteration = json_array_get(iterations, (size_t)dump->iteration);
    return *iteration || fail("it has %zu iterations, counted from 0, and none numbered %d",
                              json_array_size(iterations), dump->iteration);
}

static const char *runner_name(json_t *pair)
{
    const char *name = json_string_value(json_array_get(pair, 0));
    return name ? name : "";
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Beside another runner, ONNX Runtime is there as the reference. */
static bool choose_runner(json_t *runners, const char *wanted, json_t **pair)
{
    char *names = format_text("%s", "");
    *pair = NULL;
    for (size_t i = 0; i < json_array_size(runners); i++) {
        const char *name = runner_name(json_array_get(runners, i));
        append_text(&names, "%s%s", i ? ", " : "", name);
        if (!*pair && (wanted ? starts_with(name, wanted) : !starts_with(name, "onnxrt")))
            *pair = json_array_get(runners, i);
    }
    if (!*pair && !wanted)
        *pair = json_array_get(runners, 0);
    bool ok =
        *pair || (*names ? fail("no runner's name starts with \"%s\": it has %s", wanted, names)
                         : fail("it holds no runner's results"));
    if (ok && !wanted && json_array_size(runners) > 1)
        notice("the dump has the runners %s: judging %s (--runner chooses)", names,
               runner_name(*pair));
    free(names);
    return ok;
}

bool read_polygraphy(json_t *document, TheirDump *dump)
{
    json_t *runners = json_object_get(document, "lst"), *pair, *iteration;
    if (json_array_size(document) > 0)
        return choose_iteration(document, dump, &iteration) && read_arrays(iteration, dump);
    if (json_object_get(json_object_iter_value(json_object_iter(document)), "array"))
        return read_arrays(document, dump);
    if (!json_is_array(runners))
        return fail("it is neither from Polygraphy's --save-outputs nor from trtexec's "
                    "--exportOutput");

    if (!choose_runner(runners, dump->runner, &pair) ||
        !choose_iteration(json_array_get(pair, 1), dump, &iteration))
        return false;
    return read_arrays(json_object_get(iteration, "outputs"), dump);
}
