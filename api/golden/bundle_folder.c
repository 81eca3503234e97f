/* Whether a folder may be replaced by a bundle. That deletes it, so it may hold nothing but an
 * earlier bundle: a manifest, a model with its external data, and data sets.
 *
 * The layout alone cannot tell a data set that a user added from one that Karat wrote. So a file
 * also counts only if its path occurs in the manifest, which is searched as plain text. */
#include <string.h>

#include "api/golden/manifest.h"
#include "core/system/files.h"

typedef struct {
    const char *manifest;
    Names set_files; /* found in one pass, since there may be a million */
    const char *stranger;
    Pool pool;
} Inspection;

static Status read_manifest(Inspection *inspection, const char *folder)
{
    const char *path;
    Buffer *file;
    TRY_ALLOCATE(path, pool_format(&inspection->pool, "%s/" MANIFEST, folder));
    inspection->manifest = "";
    if (buffer_map_file(path, &file) == STATUS_OK) {
        inspection->manifest = pool_string(&inspection->pool, file->data, file->bytes);
        buffer_release(file);
    }
    if (!inspection->manifest)
        return STATUS_NO_MEMORY;

    for (const char *word = inspection->manifest; *word;) {
        size_t length = strspn(word, PLAIN_CHARACTERS "/");
        if (strncmp(word, SET_FOLDER, strlen(SET_FOLDER)) == 0 && memchr(word, '/', length)) {
            TRY_ALLOCATE(path, pool_string(&inspection->pool, word, length));
            TRY(names_set(&inspection->set_files, path, 0));
        }
        word += length ? length : 1;
    }
    return STATUS_OK;
}

static bool is_external_data(Inspection *inspection, const char *location)
{
    Text words = {.pool = &inspection->pool};
    manifest_print_file_name(location ? location : "", &words);
    return location && !words.failed && strstr(inspection->manifest, words.data);
}

static Status inspect_entry(void *context, const char *name, bool is_folder)
{
    Inspection *inspection = context;
    int unused;
    if (is_folder || strcmp(name, MANIFEST) == 0 || strcmp(name, MODEL_FILE) == 0 ||
        names_find(&inspection->set_files, name, &unused) || is_external_data(inspection, name) ||
        is_external_data(inspection, pool_format(&inspection->pool, "./%s", name)))
        return STATUS_OK;
    TRY_ALLOCATE(inspection->stranger, pool_format(&inspection->pool, "%s", name));
    return STATUS_IO;
}

static Status expect_only_a_bundle(Inspection *inspection, const char *folder)
{
    TRY(read_manifest(inspection, folder));
    if (!strstr(inspection->manifest, SIGNATURE))
        return fail(STATUS_IO, "%s exists, and is neither an empty folder nor a bundle", folder);
    Status status = folder_walk(folder, inspect_entry, inspection);
    if (inspection->stranger)
        return fail(status,
                    "%s holds \"%s\", which is no part of the bundle there: move it, or choose "
                    "another folder",
                    folder, inspection->stranger);
    return error_context(status, "cannot read all of the folder %s", folder);
}

karat_status karat_golden_check_folder(const char *folder)
{
    Inspection inspection = {0};
    Status status =
        folder_is_vacant(folder) ? STATUS_OK : expect_only_a_bundle(&inspection, folder);
    names_free(&inspection.set_files);
    pool_free(&inspection.pool);
    return (karat_status)status;
}
