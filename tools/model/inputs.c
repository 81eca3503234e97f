#include "tools/model/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/model/values.h"
#include "tools/render/image.h"

const Option input_options[] = {
    {"-i, --input [NAME=]FILE...",
     ".npy, .npz, .pb, raw .bin or an image; files with no name fill the model's inputs in order",
     LIST(InputOptions, files)},
    {SHAPE_OPTION(InputOptions, shapes)},
    {"--random SEED", "generate the inputs that no file gives", SEED(InputOptions, random)},
    {GROUP(InputOptions, preprocess, preprocess_options)},
    {0},
};

typedef struct {
    const InputOptions *options;
    const karat_model *model;
    size_t count;    /* of the model's inputs */
    Shape *shapes;   /* for each of them */
    Tensors *inputs; /* starts with an item for each, whose tensor is NULL until it is given */
} Loader;

/* Every file is read here. `index` is the input that it is for, or `count` if that is not known. */
static bool read_input_file(const Loader *loader, const char *path, size_t index, Tensors *found)
{
    if (index == loader->count)
        return read_tensors(path, NULL, found);
    karat_value_info info = *karat_model_input(loader->model, index);
    info.rank = loader->shapes[index].rank;
    info.dims = loader->shapes[index].dims;
    if (format_of_path(path) != FORMAT_UNKNOWN || !looks_like_image(path))
        return read_tensors(path, &info, found);

    karat_tensor *tensor;
    if (!read_image_as_input(path, &loader->options->preprocess, &info, &tensor))
        return false;
    tensors_add(found, "", tensor);
    return true;
}

static bool match_type(const char *name, karat_type wanted, karat_tensor **tensor)
{
    karat_type type = karat_tensor_type(*tensor);
    if (type == wanted || !is_same_kind(type, wanted))
        return true; /* the session refuses a wrong type */
    if (!convert_tensor(tensor, wanted))
        return failed_in("input \"%s\"", name);
    notice("input \"%s\": converted %s to %s", name, karat_type_name(type),
           karat_type_name(wanted));
    return true;
}

/* Moves the tensor out of `found`, to the input or the other value of the graph with this name. */
static bool give(Loader *loader, const char *name, NamedTensor *found)
{
    if (tensors_find(loader->inputs, name))
        return fail("input \"%s\" is given twice", name);
    size_t index = input_index(loader->model, name);
    if (index < loader->count) {
        if (!match_type(name, karat_model_input(loader->model, index)->type, &found->tensor))
            return false;
        loader->inputs->items[index].tensor = found->tensor;
        loader->shapes[index] = shape_of(found->tensor);
    } else {
        const karat_tensor *weight = karat_model_initializer(loader->model, name);
        if (weight && !match_type(name, karat_tensor_type(weight), &found->tensor))
            return false;
        tensors_add(loader->inputs, name, found->tensor);
    }
    found->tensor = NULL;
    return true;
}

static bool next_unfilled(const Loader *loader, const char *path, size_t *index)
{
    for (*index = 0; *index < loader->count; ++*index)
        if (!loader->inputs->items[*index].tensor)
            return true;
    return fail("no input is left for %s: the model takes %zu", path, loader->count);
}

static bool is_made_by_a_node(const karat_model *model, const char *name)
{
    for (size_t n = 0; n < karat_model_node_count(model); n++) {
        const karat_node_info *node = karat_model_node(model, n);
        for (size_t i = 0; i < node->output_count; i++)
            if (*name && strcmp(node->outputs[i], name) == 0)
                return true;
    }
    return false;
}

/* The session would refuse it too, but only after the input that was meant is found missing. */
static bool check_name(const Loader *loader, const char *name)
{
    const karat_model *model = loader->model;
    if (input_index(model, name) < loader->count || karat_model_initializer(model, name) ||
        is_made_by_a_node(model, name))
        return true;
    char *names = NULL;
    for (size_t i = 0; i < loader->count; i++)
        append_text(&names, "%s\"%s\"", i ? ", " : "", karat_model_input(model, i)->name);
    set_error("the model has no input named \"%s\"; it takes %s", name, names ? names : "none");
    free(names);
    return false;
}

static bool load_named(Loader *loader, const char *name, const char *path)
{
    Tensors found = {0};
    bool ok = check_name(loader, name) &&
              read_input_file(loader, path, input_index(loader->model, name), &found);
    size_t chosen = 0;
    while (found.count > 1 && chosen < found.count && strcmp(found.items[chosen].name, name) != 0)
        chosen++;
    if (ok && chosen == found.count)
        ok = fail("%s holds %zu arrays, and none is named \"%s\"", path, found.count, name);
    ok = ok && give(loader, name, &found.items[chosen]);
    tensors_release(&found);
    return ok;
}

/* Arrays go to the inputs that their keys name. One alone, or those that numpy.savez numbered
 * because they had no names, go in order. */
static bool load_archive(Loader *loader, const char *path)
{
    Tensors found = {0};
    bool ok = read_input_file(loader, path, loader->count, &found);
    for (size_t i = 0; ok && i < found.count; i++) {
        const char *key = found.items[i].name;
        if (input_index(loader->model, key) < loader->count ||
            karat_model_initializer(loader->model, key))
            ok = give(loader, key, &found.items[i]);
    }
    for (size_t i = 0, index; ok && i < found.count; i++) {
        NamedTensor *array = &found.items[i];
        bool numbered = strncmp(array->name, "arr_", strlen("arr_")) == 0;
        if (!array->tensor)
            continue;
        if (numbered || (found.count == 1 && loader->count == 1))
            ok = next_unfilled(loader, path, &index) &&
                 give(loader, loader->inputs->items[index].name, array);
        else
            notice("%s: ignored \"%s\", which is not an input of the model", path, array->name);
    }
    tensors_release(&found);
    return ok;
}

static bool load_unnamed(Loader *loader, const char *path)
{
    size_t index;
    Tensors found = {0};
    bool ok = next_unfilled(loader, path, &index) && read_input_file(loader, path, index, &found);
    if (ok) {
        const char *name = loader->inputs->items[index].name, *stored = found.items[0].name;
        if (strcmp(stored, name) != 0 && input_index(loader->model, stored) < loader->count)
            notice("%s goes to input \"%s\" by its place, though it calls itself \"%s\"", path,
                   name, stored);
        ok = give(loader, name, &found.items[0]);
    }
    tensors_release(&found);
    return ok;
}

/* What has a name goes first, so that the rest fill the inputs that remain. */
static bool load_files(Loader *loader, Strings files)
{
    Strings unnamed = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *option = files.items[i], *separator = find_separator(option);
        if (separator) {
            char *name = format_text("%.*s", (int)(separator - option), option);
            ok = load_named(loader, name, separator + 1);
            free(name);
        } else if (format_of_path(option) == FORMAT_NPZ) {
            ok = load_archive(loader, option);
        } else {
            strings_add(&unnamed, option);
        }
    }
    for (size_t i = 0; ok && i < unnamed.count; i++)
        ok = load_unnamed(loader, unnamed.items[i]);
    strings_release(&unnamed);
    return ok;
}

static bool fill_missing(Loader *loader, size_t index)
{
    const karat_value_info *info = karat_model_input(loader->model, index);
    karat_tensor **tensor = &loader->inputs->items[index].tensor;
    Seed seed = loader->options->random;
    if (info->is_optional)
        return check(karat_tensor_create(KARAT_NONE, 0, NULL, tensor));
    if (!seed.given) {
        char *declared = declared_shape_text(info);
        set_error("input \"%s\" (%s %s) is missing: give it with -i %s=FILE, or use --random SEED",
                  info->name, karat_type_name(info->type), declared, info->name);
        free(declared);
        return false;
    }
    if (info->is_sequence || info->type == KARAT_UNDEFINED)
        return fail("input \"%s\" cannot be generated, since it %s: give it with -i", info->name,
                    info->is_sequence ? "is a sequence" : "has no declared type");

    uint64_t own_seed = seed.value + ((uint64_t)index << 32);
    return settle_shape(loader->model, loader->shapes, index) &&
           (random_tensor(info->type, &loader->shapes[index], own_seed, tensor) ||
            failed_in("input \"%s\"", info->name));
}

bool load_inputs(const InputOptions *options, const karat_model *model, Tensors *inputs)
{
    size_t count = karat_model_input_count(model);
    Loader loader = {options, model, count, allocate(count, sizeof(Shape)), inputs};
    *inputs = (Tensors){0};
    for (size_t i = 0; i < count; i++)
        tensors_add(inputs, karat_model_input(model, i)->name, NULL);

    bool ok =
        read_shapes(options->shapes, model, loader.shapes) && load_files(&loader, options->files);
    for (size_t i = 0; ok && i < count; i++)
        ok = inputs->items[i].tensor || fill_missing(&loader, i);
    free(loader.shapes);
    return ok;
}

bool feed_inputs(karat_session *session, const Tensors *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (!check(
                karat_session_set_input(session, inputs->items[i].name, inputs->items[i].tensor)))
            return false;
    return true;
}
