/* YOLO text labels: a file for each photo that has objects, and in it a line for each. All
 * positions are fractions of the photo.
 *
 *     class x y width height                   a box, by its centre
 *     class x y width height x y visible ...   the same, with keypoints
 *     class x y x y x y ...                    an outline, or the corners of an oriented box */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/formats/annotations.h"
#include "tools/formats/json_file.h"

enum {
    BOX_NUMBERS = 5,       /* with the class */
    MOST_CLASSES = 1 << 16 /* far more than any data set of boxes has */
};

/* Ultralytics lets a box pass the photo's edge by 1%. A box in pixels passes it by far more, while
 * the corners of an oriented one can lie well outside. */
#define FARTHEST_FRACTION 2.0

/* ---- One file */

typedef struct {
    double *items;
    size_t count;
} Numbers;

static bool parse_numbers(const char *line, Numbers *numbers)
{
    while (*(line += strspn(line, " \t"))) {
        char *end;
        double value = strtod(line, &end);
        if (end == line || !isfinite(value) || (*end && !strchr(" \t", *end)))
            return fail("\"%.*s\" is not a number", (int)strcspn(line, " \t"), line);
        *APPEND(numbers->items, numbers->count) = value;
        line = end;
    }
    return true;
}

static CocoBox box_around_outline(const double *xy, size_t points)
{
    double left = INFINITY, top = INFINITY, right = -INFINITY, bottom = -INFINITY;
    for (size_t i = 0; i < points; i++, xy += 2) {
        left = fmin(left, xy[0]), right = fmax(right, xy[0]);
        top = fmin(top, xy[1]), bottom = fmax(bottom, xy[1]);
    }
    return (CocoBox){left, top, right - left, bottom - top};
}

static bool make_object(Numbers line, const karat_vision *detector, Object *object)
{
    const karat_skeleton *skeleton = karat_vision_skeleton(detector);
    size_t points = skeleton ? skeleton->keypoint_count : 0;
    size_t classes = karat_vision_label_count(detector);
    const double *v = line.items;
    bool is_box =
        line.count == BOX_NUMBERS + 2 * points || line.count == BOX_NUMBERS + 3 * points ||
        line.count == BOX_NUMBERS ||
        (line.count > BOX_NUMBERS && line.count % 2 == 0 && (line.count - BOX_NUMBERS) % 3 == 0);
    if (!is_box && (line.count < BOX_NUMBERS || line.count % 2 == 0))
        return fail("it has %zu numbers, where a box has five: class x y width height", line.count);
    if (v[0] != floor(v[0]) || v[0] < 0 || v[0] >= MOST_CLASSES)
        return fail("it starts with %g, which is not the number of a class", v[0]);
    if (classes && v[0] >= (double)classes)
        return fail("it has class %g, but the model's classes are 0 to %zu", v[0], classes - 1);
    CocoBox box = is_box ? (CocoBox){v[1] - v[3] / 2, v[2] - v[4] / 2, v[3], v[4]}
                         : box_around_outline(v + 1, line.count / 2);
    if (box.width < 0 || box.height < 0 || fmin(box.left, box.top) < 1 - FARTHEST_FRACTION ||
        fmax(box.left + box.width, box.top + box.height) > FARTHEST_FRACTION)
        return fail("its positions are not fractions of the photo, from 0 to 1");
    *object = (Object){.box = box, .area = box.width * box.height, .category = (size_t)v[0]};
    return true;
}

static bool read_line(const char *text, size_t length, const karat_vision *detector,
                      Objects *objects)
{
    char *line = format_text("%.*s", (int)length, text);
    Numbers numbers = {0};
    bool ok =
        parse_numbers(line, &numbers) &&
        (!numbers.count || make_object(numbers, detector, APPEND(objects->items, objects->count)));
    free(numbers.items);
    free(line);
    return ok;
}

static bool read_labels(const char *path, const karat_vision *detector, Objects *objects)
{
    Bytes file;
    if (!read_file(path, &file))
        return false;
    bool ok = strlen((const char *)file.data) == file.size ||
              fail("%s is not UTF-8 text: save it as UTF-8", path);
    const char *text = text_of(file);
    for (size_t line = 1; ok && *text; line++) {
        size_t length = strcspn(text, "\r\n");
        ok = read_line(text, length, detector, objects) || failed_in("%s, line %zu", path, line);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    free(file.data);
    return ok;
}

/* ---- Finding the files */

/* The photo's path from the root, with .txt for its extension. Links stay as they are. */
static char *text_beside(const char *photo)
{
    char *here = *photo == '/' ? NULL : realpath(".", NULL), *stem = stem_of(photo);
    char *path = format_text("%s/%.*s%s.txt", here ? here : "", (int)(file_name_of(photo) - photo),
                             photo, stem);
    free(stem);
    free(here);
    return path;
}

/* The last "images" of the path becomes "labels"; or the file lies beside the photo. */
static char *usual_place(const char *beside)
{
    const char *images = NULL;
    for (const char *next = beside; (next = strstr(next, "/images/")); next++)
        images = next;
    char *path = images ? format_text("%.*s/labels/%s", (int)(images - beside), beside,
                                      images + strlen("/images/"))
                        : NULL;
    if (path && is_regular_file(path))
        return path;
    free(path);
    return is_regular_file(beside) ? format_text("%s", beside) : NULL;
}

/* The folder may repeat the last few of the photo's own folders. The more, the better the fit. */
static char *place_in(const char *folder, const char *beside)
{
    for (const char *tail = beside; tail; tail = strchr(tail + 1, '/')) {
        char *path = format_text("%s%s", folder, tail);
        if (!strstr(tail, "/../") && is_regular_file(path))
            return path;
        free(path);
    }
    return NULL;
}

static bool claim_file(json_t *owners, const char *path, const char *photo)
{
    /* Not by the file's identity, since links and copies to one file of labels are fine. */
    char *folder = format_text("%.*s", (int)(file_name_of(path) - path), path);
    char *real = realpath(folder, NULL);
    char *key = format_text("%s/%s", real ? real : folder, file_name_of(path));
    const char *owner = json_string_value(json_object_get(owners, key));
    bool ok = !owner || fail("%s and %s would share the labels in %s", owner, photo, path);
    json_object_set_new_nocheck(owners, key, json_string_nocheck(photo));
    free(key);
    free(real);
    free(folder);
    return ok;
}

/* Gives a category to each class that has none yet, named by its number. */
static void number_categories(Objects objects, Strings *categories)
{
    for (size_t i = 0; i < objects.count; i++)
        while (categories->count <= objects.items[i].category) {
            char *number = format_text("%zu", categories->count);
            strings_add(categories, number);
            free(number);
        }
}

bool read_yolo_labels(const char *folder, Strings photos, const karat_vision *detector,
                      Annotations *annotations)
{
    *annotations = (Annotations){.images = allocate(photos.count + 1, sizeof(AnnotatedImage)),
                                 .image_count = photos.count,
                                 .is_numbered_from_0 = true,
                                 .in_fractions = true};
    for (size_t i = 0; i < karat_vision_label_count(detector); i++)
        strings_add(&annotations->categories, karat_vision_label(detector, i));

    json_t *owners = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < photos.count; i++) {
        AnnotatedImage *image = &annotations->images[i];
        *image = (AnnotatedImage){.is_listed = true, .order = i};
        char *beside = text_beside(photos.items[i]);
        char *path = folder ? place_in(folder, beside) : usual_place(beside);
        ok = !path || (claim_file(owners, path, photos.items[i]) &&
                       read_labels(path, detector, &image->objects));
        if (ok)
            number_categories(image->objects, &annotations->categories);
        free(path);
        free(beside);
    }
    size_t missing = photos.count - json_object_size(owners);
    json_decref(owners);
    if (ok && missing == photos.count)
        return folder ? fail("%s has no .txt file with the name of a photo", folder)
                      : fail("no photo has YOLO labels beside it or under \"labels\": give "
                             "--annotations");
    if (ok && missing)
        notice("no file of labels for %zu photo%s, taken to show no objects", missing,
               plural(missing));
    return ok;
}
