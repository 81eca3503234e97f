/* Class names. */
#ifndef KARAT_API_VISION_LABELS_H
#define KARAT_API_VISION_LABELS_H

#include "api/vision/settings.h"
#include "core/memory.h"

typedef struct {
    const char *const *names;
    size_t count;       /* 0 if there are none */
    const char *source; /* completes "names from ..." */
} Labels;

extern const Labels COCO_LABELS, IMAGENET_LABELS;

/* COCO's 80 categories have ids from 1 to 90. A model that keeps those has a class for each number
 * from 0 on, and the unused ones are named "N/A". */
enum { COCO_IDS = 91 };
Status labels_by_coco_id(Pool *pool, Labels *labels);

/* From the model's "names", a list or a dictionary as Python or JSON writes it. */
Status labels_from_metadata(Pool *pool, const karat_model *model, Labels *labels);

/* From its "kpt_names", which has a list for each class: those of the first. */
Status keypoint_names_from_metadata(Pool *pool, const karat_model *model, Labels *labels);

/* From the setting "labels"; without it, `labels` is left alone. */
Status labels_from_settings(Pool *pool, Settings settings, Labels *labels);

/* "0", "1", "2" ... */
Status labels_from_numbers(Pool *pool, size_t count, Labels *labels);

/* Makes sure that there is a label for each class: those in `labels`, or else `usual` if there are
 * as many of them, or else numbers. */
Status labels_complete(Pool *pool, size_t class_count, const Labels *usual, Labels *labels);

#endif
