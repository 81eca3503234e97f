#include "tools/model/cases.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/json_file.h"

static bool is_data_set(const char *path)
{
    return fnmatch("test_data_set*", file_name_of(path), 0) == 0 && is_folder(path);
}

/* `seen` has the real path of each folder so far, since symbolic links can make a cycle. */
static bool search(const char *folder, json_t *seen, Strings *folders)
{
    char *real = realpath(folder, NULL);
    bool is_new = !real || !json_object_get(seen, real);
    if (real)
        json_object_set_new_nocheck(seen, real, json_true());
    free(real);

    Strings entries = {0};
    bool ok = !is_new || list_folder(folder, &entries), is_case = false;
    for (size_t i = 0; i < entries.count; i++)
        is_case |= is_data_set(entries.items[i]);
    if (is_case)
        strings_add(folders, folder);
    for (size_t i = 0; ok && i < entries.count; i++)
        if (is_folder(entries.items[i]) && !is_data_set(entries.items[i]))
            ok = search(entries.items[i], seen, folders);
    strings_release(&entries);
    return ok;
}

bool find_cases(const char *root, Strings *folders)
{
    if (path_exists(root) && !is_folder(root))
        return fail("%s is not a folder: give the one that holds the model and its data sets",
                    root);
    size_t before = folders->count;
    json_t *seen = json_object();
    bool ok = search(root, seen, folders);
    json_decref(seen);
    return ok && (folders->count > before ||
                  fail("%s holds no test: no folder in it has a test_data_set_0", root));
}

static bool read_tolerance(const json_t *settings, const char *key, double *tolerance)
{
    const json_t *value = json_object_get(settings, key);
    if (!value)
        return true;
    *tolerance = json_number_value(value);
    return (json_is_number(value) && *tolerance >= 0) ||
           fail("\"%s\" must be a number from 0 up", key);
}

static bool read_data_json(const char *path, Tolerance *tolerance)
{
    json_t *settings;
    if (!read_json_file(path, &settings))
        return false;
    bool ok = (json_is_object(settings) || fail("it must hold an object")) &&
              read_tolerance(settings, "rtol", &tolerance->rtol) &&
              read_tolerance(settings, "atol", &tolerance->atol);
    json_decref(settings);
    return ok || failed_in("%s", path);
}

static bool choose_model(Strings entries, char **model)
{
    const char *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = entries.items[i];
        if (strcmp(file_name_of(path), "model.onnx") == 0) {
            *model = format_text("%s", path);
            return true;
        }
        if (has_extension(path, ".onnx") || has_extension(path, ".karat")) {
            chosen = path;
            count++;
        }
    }
    if (count != 1)
        return fail("it has no model.onnx%s", count ? ", and several other models" : "");
    *model = format_text("%s", chosen);
    return true;
}

bool read_case(const char *folder, Case *found, Tolerance *tolerance)
{
    Strings entries = {0};
    bool ok = list_folder(folder, &entries) && choose_model(entries, &found->model);
    for (size_t i = 0; ok && i < entries.count; i++) {
        const char *path = entries.items[i];
        if (is_data_set(path))
            strings_add(&found->data_sets, path);
        else if (strcmp(file_name_of(path), "data.json") == 0)
            ok = read_data_json(path, tolerance);
    }
    strings_release(&entries);
    return ok;
}

void release_case(Case *found)
{
    free(found->model);
    strings_release(&found->data_sets);
}

/* The inputs, or the outputs. */
typedef struct {
    const char *name, *files;
    const karat_value_info *(*declared)(const karat_model *model, size_t index);
    bool takes_initializers;
} Side;

static bool has_own_name(const karat_model *model, Side side, const Tensors *tensors, size_t index)
{
    const char *name = tensors->items[index].name;
    if (tensors_find(tensors, name) != tensors->items[index].tensor)
        return false;
    for (size_t i = 0; side.declared(model, i); i++)
        if (strcmp(side.declared(model, i)->name, name) == 0)
            return true;
    return side.takes_initializers && karat_model_initializer(model, name);
}

static bool name_tensors(const karat_model *model, Side side, Tensors *tensors)
{
    bool are_named = true;
    for (size_t i = 0; i < tensors->count; i++)
        are_named &= has_own_name(model, side, tensors, i);
    for (size_t i = 0; !are_named && i < tensors->count; i++) {
        const karat_value_info *info = side.declared(model, i);
        if (!info)
            return fail("it has %zu %s files, and the model has %zu %s%s", tensors->count,
                        side.name, i, side.name, plural(i));
        free(tensors->items[i].name);
        tensors->items[i].name = format_text("%s", info->name);
    }
    return true;
}

static bool read_side(Strings files, const karat_model *model, Side side, Tensors *tensors)
{
    for (size_t i = 0; i < files.count; i++)
        if (fnmatch(side.files, file_name_of(files.items[i]), 0) == 0 &&
            !read_tensors(files.items[i], side.declared(model, tensors->count), tensors))
            return false;
    return name_tensors(model, side, tensors);
}

bool read_data_set(const char *folder, const karat_model *model, Tensors *inputs, Tensors *outputs)
{
    const Side input = {"input", "input_*.pb", karat_model_input, true};
    const Side output = {"output", "output_*.pb", karat_model_output, false};
    Strings files = {0};
    bool ok = list_folder(folder, &files) && read_side(files, model, input, inputs) &&
              read_side(files, model, output, outputs) &&
              (outputs->count > 0 || fail("it has no output_0.pb to compare with"));
    strings_release(&files);
    return ok;
}
