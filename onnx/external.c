#include "onnx/external.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "onnx/foreign.h"

typedef struct {
    char text[PATH_MAX];
} Path;

/* Follows every link in folder/name. On failure errno says why. */
static bool resolve(const char *folder, const char *name, Path *resolved)
{
    Path joined;
    if (snprintf(joined.text, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    return realpath(joined.text, resolved->text) != NULL;
}

static Path parent_of(const char *path)
{
    Path parent = {"."};
    const char *slash = strrchr(path, '/');
    if (slash)
        snprintf(parent.text, PATH_MAX, "%.*s", slash == path ? 1 : (int)(slash - path), path);
    return parent;
}

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

/* Whether the path is absolute, or its ".." steps lead above where it starts. */
static bool climbs_out(const char *path)
{
    if (*path == '/')
        return true;
    for (int depth = 0; *path; path += strspn(path, "/")) {
        size_t length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0)
            depth--;
        else if (length != 1 || *path != '.')
            depth++;
        if (depth < 0)
            return true;
        path += length;
    }
    return false;
}

/* Whether `folder` is under REPOSITORY/snapshots, and `file` is in REPOSITORY/blobs. */
static bool is_cached_blob(const char *file, const char *folder)
{
    Path store = parent_of(file);
    char *last = strrchr(store.text, '/');
    if (!last || strcmp(last, "/blobs") != 0)
        return false;
    size_t length = (size_t)(last - store.text);
    return strncmp(folder, file, length) == 0 &&
           strncmp(folder + length, "/snapshots/", strlen("/snapshots/")) == 0;
}

static Status find_on_disk(const ExternalFiles *files, const char *location, Path *file)
{
    if (!files->model_path && !files->folder)
        return fail(STATUS_IO, "no folder was given to look for it in");
    REQUIRE(!climbs_out(location), "it is outside the model's folder");

    /* The two folders differ when the model is itself reached through a link. */
    Path folder, real_folder, real_model;
    if (!resolve(files->folder ? files->folder : parent_of(files->model_path).text, ".", &folder))
        return fail(STATUS_IO, "cannot open the model's folder: %s", strerror(errno));
    bool has_path = files->model_path && realpath(files->model_path, real_model.text);
    real_folder = has_path ? parent_of(real_model.text) : folder;

    if (!resolve(folder.text, location, file) && !resolve(real_folder.text, location, file))
        return fail(STATUS_IO, "%s (it belongs beside the model, in %s)", strerror(errno),
                    folder.text);
    REQUIRE(is_inside(file->text, folder.text) || is_inside(file->text, real_folder.text) ||
                is_cached_blob(file->text, folder.text),
            "it is a link to a file outside the model's folder");

    struct stat about;
    REQUIRE(stat(file->text, &about) == 0 && S_ISREG(about.st_mode), "it is not a regular file");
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
