#include "onnx/external.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/system/paths.h"
#include "onnx/foreign.h"

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || folder[length - 1] == '/');
}

/* Hugging Face's cache holds each file once, and the folder of a model has only links:
 *
 *     CACHE/REPOSITORY/snapshots/REVISION/name -> CACHE/REPOSITORY/blobs/X -> CACHE/blobs/xx/HASH
 *
 * The second link is there for the large files, which all repositories share. */

static bool has_name(const Path *path, const char *name)
{
    const char *last = strrchr(path->text, '/');
    return last && strcmp(last + 1, name) == 0;
}

/* Whether `file` is in the blobs of the repository that has `folder` among its snapshots. */
static bool is_own_blob(const char *file, const char *folder)
{
    Path blobs = path_parent(file);
    size_t length = strlen(path_parent(blobs.text).text);
    return has_name(&blobs, "blobs") && strncmp(folder, file, length) == 0 &&
           strncmp(folder + length, "/snapshots/", strlen("/snapshots/")) == 0;
}

/* Whether `file` is in the shared blobs of the cache that has `folder` among its snapshots. */
static bool is_shared_blob(const char *file, const char *folder)
{
    Path prefix = path_parent(file), blobs = path_parent(prefix.text);
    if (!has_name(&blobs, "blobs") || strlen(prefix.text) != strlen(blobs.text) + strlen("/xx"))
        return false;
    size_t length = strlen(blobs.text) - strlen("blobs"); /* of "CACHE/" */
    const char *in_repository =
        strncmp(folder, file, length) == 0 ? strchr(folder + length, '/') : NULL;
    return in_repository && strncmp(in_repository, "/snapshots/", strlen("/snapshots/")) == 0;
}

static Status find_on_disk(const ExternalFiles *files, const char *location, Path *file)
{
    if (!files->model_path && !files->folder)
        return fail(STATUS_IO, "no folder was given to look for it in");
    REQUIRE(!path_climbs_out(location), "it is outside the model's folder");

    Path folder, real_model;
    if (!path_resolve_in(files->folder ? files->folder : path_parent(files->model_path).text, ".",
                         &folder))
        return fail(STATUS_IO, "cannot open the model's folder: %s", strerror(errno));

    /* A model that is reached through a link may have its data beside the real file. Not so in the
     * shared blobs, where its neighbours belong to other models. */
    bool has_real_folder = files->model_path && path_resolve(files->model_path, &real_model) &&
                           !is_shared_blob(real_model.text, folder.text);
    Path real_folder = has_real_folder ? path_parent(real_model.text) : folder;

    if (!path_resolve_in(folder.text, location, file) &&
        !path_resolve_in(real_folder.text, location, file))
        return fail(STATUS_IO, "%s (it belongs beside the model, in %s)", strerror(errno),
                    folder.text);
    REQUIRE(is_inside(file->text, folder.text) || is_inside(file->text, real_folder.text) ||
                is_own_blob(file->text, folder.text) || is_shared_blob(file->text, folder.text),
            "it is a link to a file outside the model's folder");
    REQUIRE(path_is_regular_file(file->text), "it is not a regular file");
    return STATUS_OK;
}

Status external_add(ExternalFiles *files, const char *location, Stored contents)
{
    ExternalFile *grown;
    TRY_ALLOCATE(grown, pool_grow(&files->pool, files->files, files->count, sizeof *grown));
    files->files = grown;
    TRY_ALLOCATE(location, pool_string(&files->pool, location, strlen(location)));
    TRY(names_set(&files->locations, location, files->count));
    buffer_retain(contents.storage);
    files->files[files->count++] = (ExternalFile){location, contents};
    return STATUS_OK;
}

static Status open_file(ExternalFiles *files, const char *location, Stored *contents)
{
    int index;
    if (names_find(&files->locations, location, &index)) {
        *contents = files->files[index].contents;
        return STATUS_OK;
    }
    Path path;
    Buffer *mapping;
    TRY(find_on_disk(files, location, &path));
    TRY(buffer_map_file(path.text, &mapping));
    *contents = (Stored){{mapping->data, mapping->bytes}, mapping};
    Status status = external_add(files, location, *contents);
    buffer_release(mapping);
    return status;
}

static const char *find_entry(const Onnx__Tensor *tensor, const char *key, const char *fallback)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return fallback;
}

static Status read_number(const Onnx__Tensor *tensor, const char *key, uint64_t *number)
{
    const char *text = find_entry(tensor, key, "0");
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    REQUIRE(*text >= '0' && *text <= '9' && !*end && errno == 0,
            "its %s \"%s\" is not a number of bytes", key, text);
    return STATUS_OK;
}

static Status read_part(ExternalFiles *files, const Onnx__Tensor *tensor, const char *location,
                        size_t size, Stored *data)
{
    uint64_t offset, length;
    TRY(read_number(tensor, "offset", &offset));
    TRY(read_number(tensor, "length", &length));
    REQUIRE(length == 0 || length == size,
            "its length is %" PRIu64 " bytes, and the shape needs %zu", length, size);

    TRY(open_file(files, location, data));
    Span file = data->bytes;
    const char *stand_in = foreign_stand_in(file);
    REQUIRE(!stand_in, "it is %s", stand_in);
    REQUIRE(offset <= file.size && size <= file.size - offset,
            "the file is cut short: it has %zu bytes, and the tensor needs %zu from byte %" PRIu64,
            file.size, size, offset);
    data->bytes = (Span){size ? file.data + offset : NULL, size};
    return STATUS_OK;
}

Status external_read(ExternalFiles *files, const Onnx__Tensor *tensor, size_t size, Stored *data)
{
    const char *location = find_entry(tensor, "location", "");
    REQUIRE(*location, "its data is external, and it names no file");
    return error_context(read_part(files, tensor, location, size, data), "external data \"%s\"",
                         location);
}

void external_free(ExternalFiles *files)
{
    for (int i = 0; i < files->count; i++)
        buffer_release(files->files[i].contents.storage);
    names_free(&files->locations);
    pool_free(&files->pool);
    *files = (ExternalFiles){0};
}
