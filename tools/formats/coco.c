#include "tools/formats/coco.h"

#include <stdlib.h>
#include <string.h>

#include "tools/formats/file.h"

enum { COCO_CLASSES = 80, MOST_ID_DIGITS = 18 };

/* Maps the `key` of each item in a list of the annotations to its "id". */
static json_t *ids_by_name(const json_t *list, const char *key, bool is_path)
{
    json_t *ids = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *name = json_string_value(json_object_get(item, key));
        if (name)
            json_object_set(ids, is_path ? file_name_of(name) : name, json_object_get(item, "id"));
    }
    return ids;
}

bool coco_begin(CocoResults *results, const char *path, const char *annotations)
{
    *results = (CocoResults){0};
    if (!pending_begin(&results->file, path, PENDING_FILE))
        return false;
    fputs("[", results->file.stream);
    if (!annotations)
        return true;
    json_error_t error;
    json_t *document = json_load_file(annotations, 0, &error);
    if (!document)
        return fail("%s: %s", annotations, error.text);
    results->image_ids = ids_by_name(json_object_get(document, "images"), "file_name", true);
    results->category_ids = ids_by_name(json_object_get(document, "categories"), "name", false);
    json_decref(document);
    return true;
}

/* Without annotations, 000000000139.jpg is image 139, and cat.jpg is "cat". */
static json_t *image_id(const CocoResults *results, const Photo *photo)
{
    if (results->image_ids)
        return json_incref(json_object_get(results->image_ids, file_name_of(photo->path)));
    char *stem = photo_stem(photo);
    size_t digits = strspn(stem, "0123456789");
    json_t *id = digits && digits <= MOST_ID_DIGITS && !stem[digits]
                     ? json_integer(strtoll(stem, NULL, 10))
                     : json_text(stem);
    free(stem);
    return id;
}

/* COCO numbers its own 80 categories from 1 to 90, with gaps. */
static json_t *category_id(const CocoResults *results, const karat_vision *detector,
                           const karat_finding *finding)
{
    static const int unused[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    if (results->category_ids)
        return json_incref(json_object_get(results->category_ids, finding->label));
    if (karat_vision_label_count(detector) != COCO_CLASSES ||
        strcmp(karat_vision_label(detector, 0), "person") != 0)
        return json_integer(finding->class_index);
    int id = finding->class_index + 1;
    for (size_t i = 0; i < LENGTH(unused); i++)
        id += id >= unused[i];
    return json_integer(id);
}

static bool list_detections(const CocoResults *results, json_t *image, const karat_vision *detector,
                            json_t *list)
{
    const karat_finding *finding;
    for (size_t i = 0; (finding = karat_vision_finding(detector, i)); i++) {
        json_t *category = category_id(results, detector, finding);
        if (!category)
            return fail("--coco-ids has no category \"%s\" (--labels renames the classes)",
                        finding->label);
        karat_box box = finding->box;
        json_array_append_new(list,
                              json_pack("{sO so s[oooo] so}", "image_id", image, "category_id",
                                        category, "bbox", json_position(box.left),
                                        json_position(box.top), json_position(box.right - box.left),
                                        json_position(box.bottom - box.top), "score",
                                        json_score(finding->score)));
    }
    return true;
}

bool coco_add(CocoResults *results, const Photo *photo, const karat_vision *detector)
{
    json_t *image = image_id(results, photo), *list = json_array();
    bool ok = image ? list_detections(results, image, detector, list)
                    : fail("--coco-ids has no image of this name");
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        fputs(results->count++ ? ",\n" : "\n", results->file.stream);
        json_dumpf(json_array_get(list, i), results->file.stream,
                   JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    }
    json_decref(list);
    json_decref(image);
    return ok;
}

bool coco_end(CocoResults *results, bool ok)
{
    if (ok)
        fputs("\n]\n", results->file.stream);
    json_decref(results->image_ids);
    json_decref(results->category_ids);
    return pending_end(&results->file, ok);
}
