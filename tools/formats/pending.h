/* Files and folders that appear whole or not at all. Each is made in a hidden folder beside its
 * destination, flushed to the disk, and then renamed. Whatever ends the command before that, an
 * earlier output is untouched and the hidden folder is removed. An output keeps the permissions of
 * the one that it replaces.
 *
 *     Pending pending;
 *     bool ok = pending_begin(&pending, path, PENDING_FILE) && write_picture(pending.stream);
 *     return pending_end(&pending, ok);
 */
#ifndef KARAT_TOOLS_FORMATS_PENDING_H
#define KARAT_TOOLS_FORMATS_PENDING_H

#include <stdbool.h>
#include <stdio.h>

typedef enum {
    PENDING_FILE,   /* write to `stream`, whose errors pending_end finds; a pipe or device works */
    PENDING_PATH,   /* a file that some library makes at `path` */
    PENDING_FOLDER, /* fill the folder `path`; files of other names in the destination stay */
    PENDING_REPLACE /* the same, but in place of an earlier golden bundle */
} PendingKind;

typedef struct {
    FILE *stream;
    char *path;
    char *scratch; /* the hidden folder, which holds `path` and has room for temporary files */

    PendingKind kind;
    char *name;        /* the destination as the user spelled it */
    char *destination; /* with symbolic links resolved */
} Pending;

/* Call pending_end whether or not this succeeds. */
bool pending_begin(Pending *pending, const char *destination, PendingKind kind);

/* Puts the output in its place if `ok`, and discards it otherwise. Returns whether it is there. */
bool pending_end(Pending *pending, bool ok);

/* Opens a new file in a pending folder, and closes one, reporting any write that failed. */
bool pending_open_member(const Pending *folder, const char *name, FILE **stream);
bool pending_close_member(const Pending *folder, FILE *stream);

#endif
