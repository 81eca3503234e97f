#include "tools/formats/coco_ids.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/json.h"
#include "tools/formats/file.h"
#include "tools/model/photo_job.h"

enum { MOST_ID_DIGITS = 18 }; /* any number of that length fits in 64 bits */

char *id_text(const json_t *id)
{
    if (json_is_integer(id))
        return format_text("%" JSON_INTEGER_FORMAT, json_integer_value(id));
    if (json_is_real(id)) /* as pandas writes whole numbers */
        return format_text("%.17g", json_real_value(id));
    return format_text("\"%s\"", json_is_string(id) ? json_string_value(id) : "");
}

/* The list under `key`, which is made if there is none. */
static json_t *list_for(json_t *lists, const char *key)
{
    if (!json_object_get(lists, key))
        json_object_set_new_nocheck(lists, key, json_array());
    return json_object_get(lists, key);
}

/* ---- By the annotations */

/* Annotations may have been written on Windows. */
static bool is_separator(char letter)
{
    return letter == '/' || letter == '\\';
}

static const char *last_part(const char *path, const char *end)
{
    while (end > path && !is_separator(end[-1]))
        end--;
    return end;
}

/* How well a file_name fits a path: two for each part that they share from the end, and one more
 * if that is all of the file_name. */
static int fit(const char *name, const char *path)
{
    int points = 0;
    const char *name_end = name + strlen(name), *path_end = path + strlen(path);
    for (;; points += 2) {
        while (name_end > name && is_separator(name_end[-1]))
            name_end--;
        while (path_end > path && is_separator(path_end[-1]))
            path_end--;
        const char *part = last_part(name, name_end), *other = last_part(path, path_end);
        size_t length = name_end - part;
        if (length == 0 || (length == 1 && *part == '.'))
            return points + 1;
        if (length != (size_t)(path_end - other) || strncmp(part, other, length) != 0)
            return points;
        name_end = part, path_end = other;
    }
}

typedef struct {
    json_t *image;
    int points;
    bool is_tied;
} Match;

/* The path counts both as it was typed and with its links resolved. */
static Match best_match(const json_t *candidates, const char *path)
{
    Match best = {0};
    char *real = realpath(path, NULL);
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        json_t *image = json_array_get(candidates, i);
        const char *name = json_string_value(json_object_get(image, "file_name"));
        int points = fit(name, path);
        if (real && fit(name, real) > points)
            points = fit(name, real);
        if (points > best.points)
            best = (Match){.image = image, .points = points};
        else if (points == best.points)
            best.is_tied |=
                !json_equal(json_object_get(image, "id"), json_object_get(best.image, "id"));
    }
    free(real);
    return best;
}

/* Of the photos that fit one image, it goes to the one that fits best. */
static json_t *settle(const Match *matches, size_t index, const json_t *rivals, Strings paths)
{
    if (matches[index].is_tied)
        return json_string(
            "the annotations have several images of this name, and its folder fits none best");
    const char *equal = NULL;
    for (size_t i = 0; i < json_array_size(rivals); i++) {
        size_t other = (size_t)json_integer_value(json_array_get(rivals, i));
        if (matches[other].points > matches[index].points)
            return json_null();
        if (other != index && matches[other].points == matches[index].points)
            equal = paths.items[other];
    }
    if (!equal)
        return json_incref(matches[index].image);
    char *why = format_text("its image in the annotations could as well be %s", equal);
    json_t *reason = json_text(why);
    free(why);
    return reason;
}

json_t *match_images(const json_t *images, Strings paths)
{
    json_t *by_name = json_object(), *by_id = json_object(), *result = json_array();
    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_array_get(images, i);
        const char *name = json_string_value(json_object_get(image, "file_name"));
        if (name && json_object_get(image, "id"))
            json_array_append(list_for(by_name, last_part(name, name + strlen(name))), image);
    }
    Match *matches = allocate(paths.count, sizeof *matches);
    json_t **rivals = allocate(paths.count, sizeof(json_t *));
    for (size_t i = 0; i < paths.count; i++) {
        matches[i] =
            best_match(json_object_get(by_name, file_name_of(paths.items[i])), paths.items[i]);
        if (!matches[i].image || matches[i].is_tied)
            continue;
        char *id = id_text(json_object_get(matches[i].image, "id"));
        rivals[i] = list_for(by_id, id);
        json_array_append_new(rivals[i], json_integer((json_int_t)i));
        free(id);
    }
    for (size_t i = 0; i < paths.count; i++)
        json_array_append_new(result, matches[i].image ? settle(matches, i, rivals[i], paths)
                                                       : json_null());
    free(rivals);
    free(matches);
    json_decref(by_id);
    json_decref(by_name);
    return result;
}

/* ---- By the photos' own names */

static json_t *id_of_stem(const char *path)
{
    char *stem = stem_of(path);
    size_t digits = strspn(stem, "0123456789");
    json_t *id = digits && digits <= MOST_ID_DIGITS && !stem[digits]
                     ? json_integer(strtoll(stem, NULL, 10))
                     : json_text(stem);
    free(stem);
    return id;
}

json_t *invent_images(Strings paths)
{
    json_t *by_id = json_object(), *result = json_array();
    json_t **sharing = allocate(paths.count, sizeof(json_t *));
    for (size_t i = 0; i < paths.count; i++) {
        json_t *id = id_of_stem(paths.items[i]);
        char *key = id_text(id);
        sharing[i] = list_for(by_id, key);
        json_array_append_new(sharing[i], json_null());
        json_array_append_new(result, json_pack("{so}", "id", id));
        free(key);
    }
    /* A stem has no slash, so that a path with one is no other photo's id. */
    size_t renamed = 0;
    for (size_t i = 0; i < paths.count; i++)
        if (json_array_size(sharing[i]) > 1) {
            char *path =
                format_text("%s%s", strchr(paths.items[i], '/') ? "" : "./", paths.items[i]);
            json_object_set_new(json_array_get(result, i), "id", json_text(path));
            free(path);
            renamed++;
        }
    if (renamed)
        notice("%zu photos would share their image ids, and have their paths instead (--coco-ids "
               "looks ids up)",
               renamed);
    free(sharing);
    json_decref(by_id);
    return result;
}
