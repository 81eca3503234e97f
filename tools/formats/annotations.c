/* COCO annotations: lists of "images", "categories" and "annotations", which ids join. */
#include "tools/formats/annotations.h"

#include <stdlib.h>
#include <string.h>

#include "tools/formats/coco_ids.h"
#include "tools/formats/json_file.h"

/* An image or a category, and its place in a list of ours. */
typedef struct {
    const json_t *item;
    size_t place;
} Entry;

static const json_t *id_of(const json_t *item)
{
    return json_object_get(item, "id");
}

/* Numbers come before strings. */
static int by_id(const void *one, const void *other)
{
    const json_t *a = id_of(((const Entry *)one)->item), *b = id_of(((const Entry *)other)->item);
    if (json_is_string(a) && json_is_string(b))
        return strcmp(json_string_value(a), json_string_value(b));
    if (json_is_string(a) || json_is_string(b))
        return json_is_string(a) ? 1 : -1;
    return (json_number_value(a) > json_number_value(b)) -
           (json_number_value(a) < json_number_value(b));
}

enum { ABSENT = -1, NOT_GIVEN = -2 }; /* for a place: no such id; an image with no photo */

static void set_place(json_t *places, const json_t *id, json_int_t place)
{
    char *key = id_text(id);
    json_object_set_new_nocheck(places, key, json_integer(place));
    free(key);
}

static json_int_t place_of(const json_t *places, const json_t *id)
{
    char *key = id_text(id);
    const json_t *place = id ? json_object_get(places, key) : NULL;
    free(key);
    return place ? json_integer_value(place) : ABSENT;
}

static bool read_categories(const json_t *list, Annotations *annotations, json_t *places)
{
    size_t count = json_array_size(list);
    Entry *entries = allocate(count + 1, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i].item = json_array_get(list, i);
    qsort(entries, count, sizeof *entries, by_id);
    bool ok = annotations->is_numbered_from_0 = true;
    for (size_t i = 0; ok && i < count; i++) {
        const json_t *id = id_of(entries[i].item);
        annotations->is_numbered_from_0 &= json_is_number(id) && json_number_value(id) == (double)i;
        const char *name = json_string_value(json_object_get(entries[i].item, "name"));
        char *number = id_text(id);
        ok = (id || fail("a category has no \"id\"")) &&
             (place_of(places, id) == ABSENT || fail("two categories have the id %s", number));
        set_place(places, id, (json_int_t)i);
        strings_add(&annotations->categories, name ? name : number);
        free(number);
    }
    free(entries);
    return ok;
}

static bool read_images(const json_t *list, Strings photos, Annotations *annotations,
                        json_t *places)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        set_place(places, id_of(json_array_get(list, i)), NOT_GIVEN);
    json_t *matches = match_images(list, photos);
    Entry *entries = allocate(photos.count + 1, sizeof *entries);
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < photos.count; i++) {
        const json_t *image = json_array_get(matches, i);
        if (json_is_object(image))
            entries[count++] = (Entry){image, i};
        ok = !json_is_string(image) || fail("%s: %s", photos.items[i], json_string_value(image));
    }
    qsort(entries, count, sizeof *entries, by_id);
    for (size_t i = 0; i < count; i++) {
        const json_t *image = entries[i].item;
        set_place(places, id_of(image), (json_int_t)entries[i].place);
        annotations->images[entries[i].place] =
            (AnnotatedImage){.is_listed = true,
                             .order = i,
                             .width = json_number_value(json_object_get(image, "width")),
                             .height = json_number_value(json_object_get(image, "height"))};
    }
    annotations->unseen = json_object_size(places) - count;
    free(entries);
    json_decref(matches);
    return ok;
}

static bool read_object(json_t *item, const json_t *images, const json_t *categories,
                        Annotations *annotations)
{
    json_int_t image = place_of(images, json_object_get(item, "image_id"));
    json_int_t category = place_of(categories, json_object_get(item, "category_id"));
    if (image == ABSENT || category == ABSENT)
        return fail("its \"%s_id\" is missing, or is that of no %s",
                    image == ABSENT ? "image" : "category", image == ABSENT ? "image" : "category");
    CocoBox box;
    if (!unpack_json(json_object_get(item, "bbox"), "[FFFF!]", &box.left, &box.top, &box.width,
                     &box.height) ||
        box.width < 0 || box.height < 0)
        return fail("its \"bbox\" is not four numbers: left, top, width and height");
    if (image == NOT_GIVEN)
        return true;
    const json_t *area = json_object_get(item, "area"), *crowd = json_object_get(item, "iscrowd");
    Objects *objects = &annotations->images[image].objects;
    *APPEND(objects->items, objects->count) =
        (Object){.box = box,
                 .area = json_is_number(area) ? json_number_value(area) : box.width * box.height,
                 .category = (size_t)category,
                 .is_crowd = json_is_true(crowd) || json_number_value(crowd) != 0};
    return true;
}

static bool read_document(json_t *document, Strings photos, Annotations *annotations)
{
    json_t *images, *categories, *objects;
    json_t *image_places = json_object(), *category_places = json_object();
    bool ok = json_list(document, "images", &images) &&
              json_list(document, "categories", &categories) &&
              json_list(document, "annotations", &objects) &&
              read_categories(categories, annotations, category_places) &&
              read_images(images, photos, annotations, image_places);
    for (size_t i = 0; ok && i < json_array_size(objects); i++)
        ok = read_object(json_array_get(objects, i), image_places, category_places, annotations) ||
             failed_in("item %zu of \"annotations\"", i + 1);
    json_decref(category_places);
    json_decref(image_places);
    return ok;
}

bool read_coco_annotations(const char *path, Strings photos, Annotations *annotations)
{
    *annotations = (Annotations){.images = allocate(photos.count + 1, sizeof(AnnotatedImage)),
                                 .image_count = photos.count};
    json_t *document;
    if (!read_json_file(path, &document))
        return false;
    bool ok = read_document(document, photos, annotations) || failed_in("%s", path);
    json_decref(document);
    return ok;
}

void release_annotations(Annotations *annotations)
{
    for (size_t i = 0; i < annotations->image_count; i++)
        free(annotations->images[i].objects.items);
    free(annotations->images);
    strings_release(&annotations->categories);
}
