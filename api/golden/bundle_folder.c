/* Whether a folder may be replaced by a bundle. That deletes it, so it may hold nothing but an
 * earlier bundle: each file must be one that its manifest names. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "api/golden/bundle_files.h"

typedef struct {
    const char *folder;
    Lines strings; /* all those in the manifest, sorted */
    Pool pool;
} Inspection;

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool mentions(const Inspection *inspection, const char *text)
{
    const Lines *strings = &inspection->strings;
    return strings->count && bsearch(&text, strings->items, strings->count, sizeof text, by_text);
}

static Status collect_strings(Inspection *inspection, const Buffer *manifest)
{
    const char *text = manifest->data, *start = NULL;
    Lines *strings = &inspection->strings;
    for (size_t i = 0; i < manifest->bytes; i++) {
        if (text[i] == '\\') {
            i++;
        } else if (text[i] == '"') {
            if (start)
                TRY(lines_add(strings, &inspection->pool, "%.*s", (int)(text + i - start), start));
            start = start ? NULL : text + i + 1;
        }
    }
    if (strings->count)
        qsort(strings->items, strings->count, sizeof *strings->items, by_text);
    return STATUS_OK;
}

static Status inspect(Inspection *inspection, const char *path);

static Status inspect_entries(Inspection *inspection, const char *path, DIR *listing)
{
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        const char *inner;
        TRY_ALLOCATE(inner, pool_format(&inspection->pool, "%s/%s", path, entry->d_name));
        const char *name = inner + strlen(inspection->folder) + 1;
        struct stat status;
        if (lstat(inner, &status) == 0 && S_ISDIR(status.st_mode))
            TRY(inspect(inspection, inner));
        else if (strcmp(name, MANIFEST) != 0 && !mentions(inspection, name))
            return fail(STATUS_IO,
                        "%s holds \"%s\", which is no part of the bundle there: move it, or choose "
                        "another folder",
                        inspection->folder, name);
    }
    return STATUS_OK;
}

static Status inspect(Inspection *inspection, const char *path)
{
    DIR *listing = opendir(path);
    if (!listing)
        return fail(STATUS_IO, "cannot read the folder %s", path);
    Status status = inspect_entries(inspection, path, listing);
    closedir(listing);
    return status;
}

static Status expect_only_a_bundle(Inspection *inspection)
{
    const char *path;
    TRY_ALLOCATE(path, pool_format(&inspection->pool, "%s/" MANIFEST, inspection->folder));
    Buffer *manifest;
    if (buffer_map_file(path, &manifest) == STATUS_OK) {
        Status status = collect_strings(inspection, manifest);
        buffer_release(manifest);
        TRY(status);
    }
    if (!mentions(inspection, SIGNATURE))
        return fail(STATUS_IO, "%s exists, and is neither an empty folder nor a bundle",
                    inspection->folder);
    return inspect(inspection, inspection->folder);
}

karat_status karat_golden_check_folder(const char *folder)
{
    Inspection inspection = {.folder = folder};
    Status status = folder_is_vacant(folder) ? STATUS_OK : expect_only_a_bundle(&inspection);
    pool_free(&inspection.pool);
    return (karat_status)status;
}
