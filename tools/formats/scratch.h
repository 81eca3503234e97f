/* Hidden folders for unfinished work, which do not outlive the command however it ends. */
#ifndef KARAT_TOOLS_FORMATS_SCRATCH_H
#define KARAT_TOOLS_FORMATS_SCRATCH_H

enum { OPEN_FOLDERS = 16 }; /* the descriptors that a walk over one may hold */

/* Makes one inside `place` and returns its path; or NULL, with errno set. */
char *scratch_create(const char *place);

/* Removes it with all that it holds, and frees the path. */
void scratch_remove(char *path);

#endif
