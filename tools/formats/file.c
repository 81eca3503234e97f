#include "tools/formats/file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/cli/message.h"

/* A pipe or a device has no size to check beforehand, and may never end. */
static const size_t LONGEST_STREAM = (size_t)1 << 31;

/* Leaves room for a number and an extension within the 255 bytes of most file systems. */
enum { LONGEST_STEM = 200 };

/* Sets errno on failure. */
static bool read_stream(FILE *stream, Bytes *bytes)
{
    struct stat status;
    if (fstat(fileno(stream), &status) != 0)
        return false;
    if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    for (size_t capacity = (size_t)status.st_size + BUFSIZ;; capacity *= 2) {
        unsigned char *grown = realloc(bytes->data, capacity + 1);
        if (!grown)
            return false;
        bytes->data = grown;
        bytes->size += fread(grown + bytes->size, 1, capacity - bytes->size, stream);
        grown[bytes->size] = '\0';
        if (bytes->size < capacity)
            return !ferror(stream);
        if (capacity >= LONGEST_STREAM) {
            errno = EFBIG;
            return false;
        }
    }
}

bool read_file(const char *path, Bytes *bytes)
{
    *bytes = (Bytes){0};
    FILE *stream = fopen(path, "rb");
    bool ok = stream && read_stream(stream, bytes);
    if (!ok) {
        set_error("cannot read %s: %s", path, strerror(errno));
        free(bytes->data);
        *bytes = (Bytes){0};
    }
    if (stream)
        fclose(stream);
    return ok;
}

bool path_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

const char *file_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *find_separator(const char *option)
{
    if (path_exists(option))
        return NULL;
    for (const char *sign = strchr(option, '='); sign; sign = strchr(sign + 1, '='))
        if (path_exists(sign + 1))
            return sign;
    return strchr(option, '=');
}

bool list_folder(const char *folder, Strings *paths)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return fail("cannot read the folder %s: %s", folder, strerror(errno));
    const char *separator = *file_name_of(folder) ? "/" : "";
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (name[0] != '.')
            *APPEND(paths->items, paths->count) = format_text("%s%s%s", folder, separator, name);
        free(entries[i]);
    }
    free(entries);
    return true;
}

bool make_folder(const char *path)
{
    bool ok = true;
    for (size_t end = 0; ok && path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        char *part = format_text("%.*s", (int)end, path);
        if (!is_folder(part) && mkdir(part, 0777) != 0 && !(errno == EEXIST && is_folder(part)))
            ok = fail("cannot make the folder %s: %s", part, strerror(errno));
        free(part);
    }
    return ok;
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

const char *safe_file_name(FileNames *taken, const char *tensor_name, const char *extension)
{
    char stem[LONGEST_STEM + 1] = "_";
    for (size_t i = 0; i < LONGEST_STEM && tensor_name[i]; i++) {
        unsigned char byte = (unsigned char)tensor_name[i];
        bool plain = (byte < 128 && isalnum(byte)) || (i > 0 && (byte == '.' || byte == '-'));
        stem[i] = (char)(plain ? byte : '_');
    }
    char *name = format_text("%s%s", stem, extension);
    for (size_t number = 2; tfind(name, &taken->tree, compare_names); number++) {
        free(name);
        name = format_text("%s-%zu%s", stem, number, extension);
    }
    tsearch(name, &taken->tree, compare_names);
    return name;
}

void file_names_release(FileNames *taken)
{
    tdestroy(taken->tree, free);
    taken->tree = NULL;
}
