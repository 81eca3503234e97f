#include "tools/formats/pending.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/message.h"
#include "tools/formats/file.h"
#include "tools/formats/scratch.h"

static bool cannot_write(const Pending *pending)
{
    return fail("cannot write %s: %s", pending->name, strerror(errno));
}

static bool is_folder_kind(PendingKind kind)
{
    return kind == PENDING_FOLDER || kind == PENDING_REPLACE;
}

/* A rename cannot leave its file system, so the scratch folder goes where the files will land. */
static bool make_scratch(Pending *pending)
{
    char *copy = format_text("%s", pending->destination);
    bool merging = pending->kind == PENDING_FOLDER && is_folder(copy);
    const char *place = merging ? copy : dirname(copy);
    bool ok = !is_folder_kind(pending->kind) || make_folder(place);
    if (ok) {
        pending->scratch = scratch_create(place);
        ok = pending->scratch || cannot_write(pending);
    }
    free(copy);
    return ok;
}

bool pending_begin(Pending *pending, const char *destination, PendingKind kind)
{
    *pending = (Pending){.kind = kind, .name = format_text("%s", destination)};
    struct stat status;
    if (stat(destination, &status) == 0) {
        if (S_ISDIR(status.st_mode) != is_folder_kind(kind))
            return fail("cannot write %s: it is %s folder", destination,
                        is_folder_kind(kind) ? "not a" : "a");
        if (kind == PENDING_FILE && !S_ISREG(status.st_mode)) {
            pending->stream = fopen(destination, "wb");
            return pending->stream || cannot_write(pending);
        }
        if (kind == PENDING_PATH && !S_ISREG(status.st_mode))
            return fail("cannot write %s: it is not a regular file", destination);
    }
    pending->destination = realpath(destination, NULL);
    if (!pending->destination)
        pending->destination = format_text("%s", destination);
    if (!make_scratch(pending))
        return false;

    pending->path = format_text("%s/new", pending->scratch);
    if (kind == PENDING_FILE) {
        pending->stream = fopen(pending->path, "wb");
        return pending->stream || cannot_write(pending);
    }
    return kind == PENDING_PATH || mkdir(pending->path, 0777) == 0 || cannot_write(pending);
}

bool pending_open_member(const Pending *folder, const char *name, FILE **stream)
{
    char *path = format_text("%s/%s", folder->path, name);
    *stream = fopen(path, "wb");
    free(path);
    return *stream || cannot_write(folder);
}

bool pending_close_member(const Pending *folder, FILE *stream)
{
    bool written = !ferror(stream);
    return (fclose(stream) == 0 && written) || cannot_write(folder);
}

/* Without this, a power cut could leave the new name on a file whose data never arrived. */
static int flush_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)place;
    if (type != FTW_F)
        return 0;
    int file = open(path, O_RDONLY);
    if (file < 0)
        return -1;
    int result = fsync(file);
    close(file);
    return result;
}

/* Moves `from` to `to`. Where both are folders, their entries are moved one by one. */
static bool merge(const char *from, const char *to)
{
    if (!is_folder(from) || !is_folder(to))
        return check(karat_put_in_place(from, to));
    Strings entries = {0};
    bool ok = list_folder(from, &entries);
    for (size_t i = 0; ok && i < entries.count; i++) {
        char *target = format_text("%s/%s", to, file_name_of(entries.items[i]));
        ok = merge(entries.items[i], target);
        free(target);
    }
    strings_release(&entries);
    return ok;
}

static bool put_in_place(const Pending *pending)
{
    if (nftw(pending->path, flush_entry, OPEN_FOLDERS, FTW_PHYS) != 0)
        return cannot_write(pending);
    if (pending->kind == PENDING_REPLACE)
        return check(karat_put_in_place(pending->path, pending->destination));
    return merge(pending->path, pending->destination);
}

/* The library was given the hidden path, which means nothing to the user. */
static void name_destination_in_error(const Pending *pending)
{
    char *hidden = realpath(pending->path, NULL);
    const char *error = last_error(), *found = hidden ? strstr(error, hidden) : NULL;
    if (found)
        set_error("%.*s%s%s", (int)(found - error), error, pending->name, found + strlen(hidden));
    free(hidden);
}

bool pending_end(Pending *pending, bool ok)
{
    if (pending->stream && ok)
        ok = pending_close_member(pending, pending->stream);
    else if (pending->stream)
        fclose(pending->stream);
    if (pending->scratch) {
        if (!ok)
            name_destination_in_error(pending);
        ok = ok && put_in_place(pending);
        scratch_remove(pending->scratch);
    }
    free(pending->path);
    free(pending->name);
    free(pending->destination);
    *pending = (Pending){0};
    return ok;
}
