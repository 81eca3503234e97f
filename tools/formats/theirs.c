#include "tools/formats/theirs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/cli/message.h"
#include "tools/formats/json_file.h"
#include "tools/formats/npy.h"
#include "tools/formats/tensors.h"

Dumped *add_dumped(TheirDump *dump, const char *name, karat_tensor *tensor)
{
    Dumped *dumped = APPEND(dump->items, dump->count);
    *dumped = (Dumped){.name = format_text("%s", name), .tensor = tensor};
    return dumped;
}

void release_dump(TheirDump *dump)
{
    for (size_t i = 0; i < dump->count; i++) {
        free(dump->items[i].name);
        karat_tensor_free(dump->items[i].tensor);
    }
    free(dump->items);
}

bool hand_over_dump(const TheirDump *dump, karat_diff *diff)
{
    for (size_t i = 0; i < dump->count; i++) {
        const Dumped *dumped = &dump->items[i];
        if (!check(dumped->raw
                       ? karat_diff_add_bytes(diff, dumped->name, karat_tensor_data(dumped->tensor),
                                              karat_tensor_bytes(dumped->tensor))
                       : karat_diff_add(diff, dumped->name, dumped->tensor, dumped->digits)))
            return false;
    }
    return true;
}

/* ---- A file */

static bool read_json_dump(const char *path, TheirDump *dump)
{
    Bytes bytes;
    if (!read_file(path, &bytes))
        return false;
    Bytes quoted = quote_bare_numbers(bytes);
    free(bytes.data);
    json_t *document;
    bool ok = parse_json(quoted, JSON_DECODE_INT_AS_REAL, &document);
    free(quoted.data);
    if (ok && json_is_string(json_object_get(json_array_get(document, 0), "name")))
        ok = read_trtexec(document, dump);
    else if (ok)
        ok = read_polygraphy(document, dump);
    json_decref(document);
    return ok || failed_in("%s", path);
}

static bool read_raw(const char *path, char *stem, TheirDump *dump)
{
    Bytes bytes;
    if (!read_file(path, &bytes))
        return false;
    strip_binding_suffix(stem);
    int64_t size = (int64_t)bytes.size;
    karat_tensor *tensor;
    bool ok = check(karat_tensor_create(KARAT_UINT8, 1, &size, &tensor));
    if (ok) {
        fill_from_bytes(tensor, bytes.data);
        add_dumped(dump, stem, tensor)->raw = true;
    }
    free(bytes.data);
    return ok;
}

static bool read_typed(const char *path, const char *stem, TheirDump *dump)
{
    Tensors found = {0};
    bool ok = read_tensors(path, NULL, &found);
    for (NamedTensor *item = found.items; ok && item != found.items + found.count; item++) {
        add_dumped(dump, *item->name ? item->name : stem, item->tensor);
        item->tensor = NULL;
    }
    tensors_release(&found);
    return ok;
}

/* `label` is the part of the path that names the tensor. */
static bool read_dump_file(const char *path, const char *label, TheirDump *dump)
{
    if (has_extension(path, ".json"))
        return read_json_dump(path, dump);
    TensorFormat format = format_of_path(path);
    char *stem = format_text("%s", label);
    if (format != FORMAT_UNKNOWN)
        *strrchr(stem, '.') = '\0';
    bool ok = format == FORMAT_RAW ? read_raw(path, stem, dump) : read_typed(path, stem, dump);
    free(stem);
    return ok;
}

/* ---- A folder. Slashes in the names of tensors may have made folders inside it. */

static bool is_own_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool read_entries(const char *folder, size_t label_start, TheirDump *dump)
{
    Strings paths = {0};
    bool ok = list_folder(folder, &paths);
    for (size_t i = 0; ok && i < paths.count; i++) {
        const char *path = paths.items[i];
        size_t start = label_start ? label_start : (size_t)(file_name_of(path) - path);
        if (is_own_folder(path))
            ok = read_entries(path, start, dump);
        else if (format_of_path(path) != FORMAT_UNKNOWN && !is_folder(path))
            ok = read_dump_file(path, path + start, dump);
    }
    strings_release(&paths);
    return ok;
}

/* Polygraphy may write a file for each iteration: 0000000000.json, 0000000001.json... */
static bool read_iteration_file(const char *path, TheirDump *dump)
{
    int iteration = dump->iteration;
    dump->iteration = 0;
    bool ok = read_json_dump(path, dump);
    dump->iteration = iteration;
    return ok;
}

static char *part_path(const char *folder, bool is_polygraphy, int number)
{
    return is_polygraphy ? format_text("%s/%010d.json", folder, number)
                         : format_text("%s/test_data_set_%d", folder, number);
}

static bool has_part(const char *folder, bool is_polygraphy, int number)
{
    char *path = part_path(folder, is_polygraphy, number);
    bool exists = path_exists(path);
    free(path);
    return exists;
}

bool is_polygraphy_dump(const char *path)
{
    return has_extension(path, ".json") || (is_folder(path) && has_part(path, true, 0));
}

static bool read_folder(const char *folder, TheirDump *dump)
{
    bool is_polygraphy = has_part(folder, true, 0);
    char *chosen = part_path(folder, is_polygraphy, dump->iteration);
    size_t before = dump->count;
    bool ok = is_polygraphy ? read_iteration_file(chosen, dump)
                            : read_entries(has_part(folder, false, 0) ? chosen : folder, 0, dump);
    free(chosen);
    for (dump->run_count = 0; has_part(folder, is_polygraphy, (int)dump->run_count);)
        dump->run_count++;
    return ok &&
           (dump->count > before || fail("%s holds no .npy, .npz, .pb, .bin or .raw file", folder));
}

bool read_dump(const char *argument, TheirDump *dump)
{
    const char *separator = find_separator(argument), *path = separator ? separator + 1 : argument;
    size_t before = dump->count;
    if (!(is_folder(path) ? read_folder(path, dump)
                          : read_dump_file(path, file_name_of(path), dump)))
        return false;
    if (!separator)
        return true;
    if (dump->count != before + 1)
        return fail("%s holds %zu tensors, so it cannot take one name: use --map", path,
                    dump->count - before);
    free(dump->items[before].name);
    dump->items[before].name = format_text("%.*s", (int)(separator - argument), argument);
    return true;
}
