/* Detections in COCO's results format, which pycocotools evaluates. */
#ifndef KARAT_TOOLS_FORMATS_COCO_H
#define KARAT_TOOLS_FORMATS_COCO_H

#include "tools/formats/pending.h"
#include "tools/model/photo_job.h"

/* Results are streamed, since a data set at evaluation settings has millions. */
typedef struct {
    Pending file;
    size_t count;
    json_t *image_ids, *category_ids; /* by name, if there is an annotation file */
} CocoResults;

/* `annotations` may be NULL. Call coco_end whether or not this succeeds. */
bool coco_begin(CocoResults *results, const char *path, const char *annotations);
bool coco_add(CocoResults *results, const Photo *photo, const karat_vision *detector);
bool coco_end(CocoResults *results, bool ok);

#endif
