#include "tools/formats/manifest.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/json_file.h"

enum { NEWEST_VERSION = 1 };

static bool locate(const char *folder, const char *file, char **path)
{
    char *fenced = format_text("/%s/", file ? file : "");
    bool inside = fenced[1] != '/' && !strstr(fenced, "/../");
    free(fenced);
    if (!inside)
        return fail("\"%s\" is not the name of a file inside the bundle", file ? file : "");
    *path = format_text("%s%s%s", folder, *file_name_of(folder) ? "/" : "", file);
    return true;
}

static bool read_file_entry(const char *folder, json_t *entry, Manifest *manifest)
{
    RecordedFile *file = APPEND(manifest->files, manifest->file_count);
    return unpack_json(entry, "{ss ss}", "file", &file->name, "sha256", &file->sha256) &&
           locate(folder, file->name, &file->path);
}

static bool read_model(const char *folder, json_t *model, Manifest *manifest)
{
    json_t *external;
    bool ok =
        read_file_entry(folder, model, manifest) && json_list(model, "external_data", &external);
    for (size_t i = 0; ok && i < json_array_size(external); i++)
        ok = read_file_entry(folder, json_array_get(external, i), manifest);
    return ok || failed_in("model");
}

static bool read_format(const char *name, TensorFormat *format)
{
    static const char *const names[] = {
        [FORMAT_NPY] = "npy", [FORMAT_PB] = "pb", [FORMAT_RAW] = "raw"};
    for (*format = FORMAT_NPY; *format <= FORMAT_RAW; ++*format)
        if (strcmp(name, names[*format]) == 0)
            return true;
    return fail("the format of tensors \"%s\" is unknown", name);
}

static bool read_options(json_t *options, Manifest *manifest)
{
    static const char *const precisions[] = {"model", "f64", "f32", "tf32", "f16", "bf16"};
    const char *mode, *precision, *seed, *format;
    if (!unpack_json(options, "{ss ss ss ss}", "mode", &mode, "precision", &precision, "seed",
                     &seed, "format", &format) ||
        !read_format(format, &manifest->format))
        return failed_in("options");
    if (strcmp(mode, "exact") != 0)
        return fail("the mode is \"%s\", and only \"exact\" has bits to check", mode);

    size_t known = 0;
    while (known < LENGTH(precisions) && strcmp(precision, precisions[known]) != 0)
        known++;
    if (known == LENGTH(precisions))
        return fail("the precision \"%s\" is unknown", precision);
    manifest->precision = (karat_precision)known;

    char *end;
    errno = 0;
    manifest->seed = strtoull(seed, &end, 10);
    return (isdigit((unsigned char)*seed) && !*end && errno == 0) ||
           fail("the seed \"%s\" is not a whole number", seed);
}

static bool read_type(const char *name, karat_type *type)
{
    for (int known = KARAT_FLOAT32; known <= KARAT_NONE; known++) {
        *type = (karat_type)known;
        bool exists = karat_type_size(*type) > 0 || known >= KARAT_SEQUENCE;
        if (exists && strcmp(name, karat_type_name(*type)) == 0)
            return true;
    }
    return fail("the type \"%s\" is unknown", name);
}

static bool read_shape(json_t *sizes, Shape *shape)
{
    if (json_array_size(sizes) > KARAT_MAX_RANK)
        return fail("the shape has more than %d sizes", KARAT_MAX_RANK);
    for (shape->rank = 0; (size_t)shape->rank < json_array_size(sizes); shape->rank++) {
        json_t *size = json_array_get(sizes, (size_t)shape->rank);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return fail("the shape holds something else than a size");
        shape->dims[shape->rank] = json_integer_value(size);
    }
    return true;
}

static bool read_tensor(const char *folder, json_t *entry, RecordedTensor *tensor)
{
    const char *type;
    json_t *sizes, *files;
    if (!unpack_json(entry, "{ss ss ss}", "name", &tensor->name, "type", &type, "sha256",
                     &tensor->sha256))
        return false;
    bool ok = read_type(type, &tensor->type) && json_list(entry, "shape", &sizes) &&
              read_shape(sizes, &tensor->shape) && json_list(entry, "files", &files) &&
              (json_array_size(files) > 0 || fail("it has no file"));
    for (size_t i = 0; ok && i < json_array_size(files); i++)
        ok = locate(folder, json_string_value(json_array_get(files, i)),
                    APPEND(tensor->paths.items, tensor->paths.count));
    return ok || failed_in("tensor \"%s\"", tensor->name);
}

static bool read_set(const char *folder, json_t *entry, RecordedSet *set)
{
    static const char *const keys[ROLE_COUNT] = {"inputs", "outputs", "intermediates"};
    const char *label;
    bool ok = unpack_json(entry, "{ss ss}", "folder", &set->folder, "label", &label) &&
              locate(folder, set->folder, &set->path);
    for (int role = 0; ok && role < ROLE_COUNT; role++) {
        RecordedTensors *tensors = &set->tensors[role];
        json_t *list;
        ok = json_list(entry, keys[role], &list);
        for (size_t i = 0; ok && i < json_array_size(list); i++)
            ok = read_tensor(folder, json_array_get(list, i),
                             APPEND(tensors->items, tensors->count));
    }
    return ok;
}

static bool interpret(const char *folder, Manifest *manifest)
{
    json_t *document = manifest->document, *sets;
    const char *format = json_string_value(json_object_get(document, "format"));
    json_int_t version;
    if (!format || strcmp(format, "karat-golden") != 0)
        return fail("it is not the manifest of a golden bundle");
    if (!unpack_json(document, "{sI}", "version", &version))
        return false;
    if (version < 1 || version > NEWEST_VERSION)
        return fail("it has format version %lld, and Karat %s reads up to version %d",
                    (long long)version, karat_version(), NEWEST_VERSION);

    const char *release;
    bool ok = unpack_json(document, "{ss}", "written_by", &release) &&
              read_model(folder, json_object_get(document, "model"), manifest) &&
              read_options(json_object_get(document, "options"), manifest) &&
              json_list(document, "data_sets", &sets) &&
              (json_array_size(sets) > 0 || fail("it lists no data set"));
    for (size_t i = 0; ok && i < json_array_size(sets); i++)
        ok = read_set(folder, json_array_get(sets, i),
                      APPEND(manifest->sets, manifest->set_count)) ||
             failed_in("data set %zu", i);
    return ok;
}

bool read_manifest(const char *folder, Manifest *manifest)
{
    *manifest = (Manifest){0};
    char *path = NULL;
    bool ok = locate(folder, "manifest.json", &path) &&
              (is_regular_file(path) ||
               fail("%s is not a golden bundle: it has no manifest.json (karat test runs plain "
                    "ONNX test data)",
                    folder)) &&
              read_json_file(path, &manifest->document) &&
              (interpret(folder, manifest) || failed_in("%s", path));
    free(path);
    return ok;
}

void release_manifest(Manifest *manifest)
{
    for (size_t i = 0; i < manifest->file_count; i++)
        free(manifest->files[i].path);
    for (size_t i = 0; i < manifest->set_count; i++) {
        free(manifest->sets[i].path);
        for (int role = 0; role < ROLE_COUNT; role++) {
            RecordedTensors *tensors = &manifest->sets[i].tensors[role];
            for (size_t t = 0; t < tensors->count; t++)
                strings_release(&tensors->items[t].paths);
            free(tensors->items);
        }
    }
    free(manifest->files);
    free(manifest->sets);
    json_decref(manifest->document);
}
