/* Reading files and folders, and naming files. Errors name the path. */
#ifndef KARAT_TOOLS_FORMATS_FILE_H
#define KARAT_TOOLS_FORMATS_FILE_H

#include "tools/cli/text.h"

/* `data` goes to free(). A zero byte follows it, so that text is a string. */
typedef struct {
    unsigned char *data;
    size_t size;
} Bytes;

/* Reads a file or a pipe to its end. */
bool read_file(const char *path, Bytes *bytes);

bool path_exists(const char *path);
bool is_folder(const char *path);
bool is_regular_file(const char *path);
const char *file_name_of(const char *path); /* the part after the last slash */

/* The equals sign of NAME=FILE, or NULL. Names and paths may hold such signs of their own. */
const char *find_separator(const char *option);

/* Adds the paths of a folder's entries in natural order, hidden ones aside. */
bool list_folder(const char *folder, Strings *paths);

/* Makes a folder and any that lead to it. One that exists is fine. */
bool make_folder(const char *path);

/* The names given out in one folder. Zeros are an empty set. */
typedef struct {
    void *tree;
} FileNames;

/* A name for the file of a tensor, which cannot steer where it is written: anything but letters,
 * digits and ._- becomes _, as does a leading dot or dash, and a long one is cut. One that was
 * already given out, case aside, gets a number. `extension` includes its dot. The result lasts
 * until file_names_release. */
const char *safe_file_name(FileNames *taken, const char *tensor_name, const char *extension);
void file_names_release(FileNames *taken);

#endif
