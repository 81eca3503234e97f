#include "tools/formats/bundle_check.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/hashing.h"
#include "tools/formats/npy.h"

#define SET_FOLDERS "test_data_set_[0-9]*"

static bool expect_present(const char *path)
{
    return is_regular_file(path) || fail("%s is missing", path);
}

bool expect_file(const char *path, const char *sha256)
{
    Hash hash;
    return expect_present(path) && hash_file(path, &hash) &&
           (strcmp(hash.hex, sha256) == 0 ||
            fail("%s has changed: its bits are not the manifest's", path));
}

bool expect_tensor(const RecordedTensor *recorded, const karat_tensor *tensor)
{
    const Shape *shape = &recorded->shape;
    karat_type type = karat_tensor_type(tensor);
    ShapeText text = shape_text(karat_tensor_rank(tensor), karat_tensor_dims(tensor));
    if (type != recorded->type || karat_tensor_rank(tensor) != shape->rank ||
        memcmp(karat_tensor_dims(tensor), shape->dims, sizeof(int64_t) * shape->rank) != 0)
        return fail("it is %s %s, and the manifest has %s %s", karat_type_name(type), text.text,
                    karat_type_name(recorded->type), shape_text(shape->rank, shape->dims).text);
    Hash hash;
    return hash_tensor(tensor, &hash) &&
           (strcmp(hash.hex, recorded->sha256) == 0 || fail("its bits are not the manifest's"));
}

/* ---- The names of files */

/* An intermediate's number only keeps the files in order, so any will do. */
static char *stem_of(const RecordedTensor *recorded, Role role, size_t index)
{
    enum { LONGEST_NAME = 120 };
    if (role != ROLE_INTERMEDIATE)
        return format_text("%s_%zu", role == ROLE_INPUT ? "input" : "output", index);
    char *stem =
        format_text("tensors/%04lu_%.*s", strtoul(file_name_of(recorded->paths.items[0]), NULL, 10),
                    LONGEST_NAME, recorded->name);
    for (char *c = stem + strlen("tensors/"); *c; c++)
        if (!(isascii(*c) && isalnum((unsigned char)*c)) && *c != '.' && *c != '-')
            *c = '_';
    return stem;
}

bool expect_file_names(const Manifest *manifest, const RecordedSet *set, Role role, size_t index)
{
    const RecordedTensor *recorded = &set->tensors[role].items[index];
    TensorFormat own = karat_type_size(recorded->type) > 0 ? manifest->format : FORMAT_PB;
    size_t count = role == ROLE_INTERMEDIATE || own == FORMAT_PB ? 1 : 2;
    char *stem = stem_of(recorded, role, index), *names = NULL;
    bool same = recorded->paths.count == count;
    for (size_t i = 0; i < count; i++) {
        const char *extension = format_extension(i == count - 1 ? own : FORMAT_PB);
        char *path = format_text("%s/%s%s", set->path, stem, extension);
        same = same && strcmp(path, recorded->paths.items[i]) == 0;
        append_text(&names, "%s%s%s", i ? " and " : "", stem, extension);
        free(path);
    }
    if (!same)
        set_error("%s: the manifest gives \"%s\" other files than %s", set->folder, recorded->name,
                  names);
    free(names);
    free(stem);
    return same;
}

static json_t *listed_paths(const Manifest *manifest)
{
    json_t *listed = json_object();
    for (size_t i = 0; i < manifest->file_count; i++)
        json_object_set_new_nocheck(listed, manifest->files[i].path, json_null());
    for (const RecordedSet *set = manifest->sets; set < manifest->sets + manifest->set_count; set++)
        for (const RecordedTensors *list = set->tensors; list < set->tensors + ROLE_COUNT; list++)
            for (size_t i = 0; i < list->count; i++)
                for (size_t file = 0; file < list->items[i].paths.count; file++)
                    json_object_set_new_nocheck(listed, list->items[i].paths.items[file],
                                                json_null());
    return listed;
}

/* Files of other names are the user's, such as another runtime's results. */
bool find_unlisted(const char *folder, const Manifest *manifest, Strings *paths)
{
    json_t *listed = listed_paths(manifest);
    char *intermediates = format_text(SET_FOLDERS "/tensors/[0-9][0-9][0-9][0-9]*_*%s",
                                      format_extension(manifest->format));
    size_t inside = strlen(folder) + (*file_name_of(folder) ? 1 : 0);
    Strings found = {0};
    bool ok = list_folder(folder, &found);
    for (size_t i = 0; ok && i < found.count; i++) {
        const char *path = found.items[i], *name = path + inside;
        if (fnmatch("test_data_set_+([0-9])?(/tensors)", name, FNM_EXTMATCH) == 0)
            ok = !is_folder(path) || list_folder(path, &found);
        else if (!json_object_get(listed, path) &&
                 (fnmatch(SET_FOLDERS "/@(in|out)put_+([0-9]).pb", name, FNM_EXTMATCH) == 0 ||
                  fnmatch(intermediates, name, 0) == 0))
            strings_add(paths, path);
    }
    strings_release(&found);
    free(intermediates);
    json_decref(listed);
    return ok;
}

/* ---- What files hold */

/* What kind of message a .pb file holds, and under which name. */
static karat_value_info kind_of(const RecordedTensor *recorded, const karat_value_info *declared)
{
    return (karat_value_info){.name = declared ? declared->name : recorded->name,
                              .type = declared ? declared->type : KARAT_UNDEFINED,
                              .is_sequence = recorded->type == KARAT_SEQUENCE,
                              .is_optional = recorded->type == KARAT_NONE ||
                                             (declared && declared->is_optional),
                              .rank = -1};
}

/* NumPy lacks some types, so its file may hold the same values in a wider one. */
static bool decode_npy(Bytes file, karat_type type, karat_tensor **tensor)
{
    if (type < KARAT_BFLOAT16 || karat_type_size(type) == 0)
        return npy_decode(file.data, file.size, tensor);
    karat_tensor *wide;
    bool ok =
        npy_decode(file.data, file.size, &wide) && check(karat_tensor_convert(wide, type, tensor));
    karat_tensor_free(wide);
    return ok;
}

bool read_stored(const RecordedTensor *recorded, const karat_value_info *declared,
                 karat_tensor **tensor)
{
    const char *path = recorded->paths.items[0];
    TensorFormat format = format_of_path(path);
    *tensor = NULL;
    if (format == FORMAT_RAW)
        return expect_file(path, recorded->sha256);
    Bytes file;
    if (!expect_present(path) || !read_file(path, &file))
        return false;
    karat_value_info info = kind_of(recorded, declared);
    bool ok = format == FORMAT_NPY
                  ? decode_npy(file, recorded->type, tensor)
                  : check(karat_tensor_decode(file.data, file.size, &info, tensor, NULL));
    free(file.data);
    if (ok && expect_tensor(recorded, *tensor))
        return true;
    karat_tensor_free(*tensor);
    *tensor = NULL;
    return failed_in("%s has changed", path);
}

/* A writer that takes its bytes off the front of a file's, and stops where they differ. */
static int match(void *rest, const void *bytes, size_t size)
{
    Bytes *file = rest;
    if (size > file->size || (size > 0 && memcmp(file->data, bytes, size) != 0))
        return 1;
    *file = (Bytes){file->data + size, file->size - size};
    return 0;
}

static bool is_npy_of(Bytes file, const karat_tensor *tensor, unsigned flags)
{
    return karat_tensor_write_npy(tensor, flags, match, &file) == KARAT_OK && file.size == 0;
}

bool expect_stored(const RecordedTensor *recorded, const karat_value_info *declared,
                   const char *path, const karat_tensor *tensor)
{
    TensorFormat format = format_of_path(path);
    if (format == FORMAT_RAW)
        return expect_file(path, recorded->sha256);
    Bytes file;
    if (!expect_present(path) || !read_file(path, &file))
        return false;

    karat_value_info info = kind_of(recorded, declared);
    void *encoded = NULL;
    size_t size = 0;
    bool ok = format == FORMAT_NPY ||
              check(karat_tensor_encode(tensor, info.name, &info, &encoded, &size));
    bool same =
        format == FORMAT_NPY /* which NumPy may have saved again */
            ? is_npy_of(file, tensor, KARAT_NPY_OF_BUNDLE) || is_npy_of(file, tensor, 0)
            : ok && size == file.size && match(&(Bytes){file.data, size}, encoded, size) == 0;
    karat_free(encoded);
    free(file.data);
    return ok && (same || fail("%s has changed: it is not the file that Karat writes for \"%s\"",
                               path, recorded->name));
}
