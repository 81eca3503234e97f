#include "tools/formats/coco.h"

#include <string.h>
#include <sys/stat.h>

#include "tools/formats/coco_ids.h"
#include "tools/formats/json_file.h"
#include "tools/formats/rle.h"

enum { COCO_CLASSES = 80 };

static bool read_ids(CocoResults *results, const char *annotations, Strings paths)
{
    json_t *document;
    if (!read_json_file(annotations, &document))
        return false;
    results->images = match_images(json_object_get(document, "images"), paths);
    results->category_ids = json_object();
    const json_t *categories = json_object_get(document, "categories");
    for (size_t i = 0; i < json_array_size(categories); i++) {
        const json_t *category = json_array_get(categories, i);
        const char *name = json_string_value(json_object_get(category, "name"));
        if (name)
            json_object_set(results->category_ids, name, json_object_get(category, "id"));
    }
    json_decref(document);
    return true;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool coco_begin(CocoResults *results, const Job *job, const char *path, const char *annotations)
{
    *results = (CocoResults){0};
    if (json_object_size(job->videos))
        return fail("--coco is for photos; for a video, use --json or --yolo");
    if (is_claimed(job, path) || (annotations && is_same_file(path, annotations)))
        return fail("--coco %s would overwrite an input", path);
    if (!pending_begin(&results->file, path, PENDING_FILE))
        return false;
    fputs("[", results->file.stream);
    if (annotations)
        return read_ids(results, annotations, job->paths);
    results->images = invent_images(job->paths);
    return true;
}

CocoBox coco_box(karat_box box)
{
    return (CocoBox){rounded_position(box.left), rounded_position(box.top),
                     rounded_position(box.right - box.left),
                     rounded_position(box.bottom - box.top)};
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

static bool list_detections(const CocoResults *results, const Photo *photo, json_t *image_id,
                            karat_vision *detector, json_t *list)
{
    const karat_finding *finding;
    for (size_t i = 0; (finding = karat_vision_finding(detector, i)); i++) {
        json_t *category = category_id(results, detector, finding);
        if (!category && strcmp(finding->label, UNUSED_CLASS) == 0)
            continue;
        if (!category)
            return fail("--coco-ids has no category \"%s\" (--labels renames the classes)",
                        finding->label);
        CocoBox box = coco_box(finding->box);
        json_t *item = json_pack("{sO so s[ffff] so}", "image_id", image_id, "category_id",
                                 category, "bbox", box.left, box.top, box.width, box.height,
                                 "score", json_score(finding->score));
        json_array_append_new(list, item);
        if (!add_rle(item, "segmentation", detector, i, &photo->view))
            return false;
    }
    return true;
}

bool coco_add(CocoResults *results, const Photo *photo, karat_vision *detector)
{
    const json_t *image = json_array_get(results->images, photo->index);
    if (!json_is_object(image))
        return fail("%s", json_is_string(image) ? json_string_value(image)
                                                : "--coco-ids has no image of this name");
    json_t *list = json_array();
    bool ok = list_detections(results, photo, json_object_get(image, "id"), detector, list);
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        fputs(results->count++ ? ",\n" : "\n", results->file.stream);
        json_dumpf(json_array_get(list, i), results->file.stream,
                   JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    }
    json_decref(list);
    return ok;
}

bool coco_end(CocoResults *results, bool ok)
{
    if (ok)
        fputs("\n]\n", results->file.stream);
    json_decref(results->images);
    json_decref(results->category_ids);
    return pending_end(&results->file, ok);
}
