/* Writing files and folders. The message of a failure is the system's reason alone, such as "No
 * space left on device", so the caller adds what it was doing. */
#ifndef KARAT_CORE_SYSTEM_FILES_H
#define KARAT_CORE_SYSTEM_FILES_H

#include "core/memory.h"

bool path_is_folder(const char *path);
bool folder_is_vacant(const char *folder); /* missing, or empty */

/* A copy in the pool, with links followed if the path exists; or NULL. */
char *path_follow_links(Pool *pool, const char *path);

/* Visits all that a folder holds, at any depth, and follows no link. `name` is relative to the
 * folder. A failure of the visitor ends the walk. */
typedef Status FolderVisitor(void *context, const char *name, bool is_folder);
Status folder_walk(const char *folder, FolderVisitor *visit, void *context);

/* Makes a folder that only this user can enter, named `prefix` and six random characters, in the
 * folder that holds `path`. That one is made too, if it is missing. */
Status folder_create_beside(Pool *pool, const char *path, const char *prefix, char **created);

/* With all that it holds, as far as it can. */
void folder_remove(const char *folder);

/* Writes `head` and then `body` to a new file, and flushes it to the disk. Makes the folders that
 * lead to it. */
Status file_create(char *path, const void *head, size_t head_size, const void *body, size_t size);

/* Moves a file or a folder to `destination`, with the permissions of what it replaces. All that a
 * folder there held is DELETED, but only once the new one is in place. */
Status path_replace(const char *made, const char *destination);

#endif
