/* Detections in COCO's results format, which pycocotools evaluates. */
#ifndef KARAT_TOOLS_FORMATS_COCO_H
#define KARAT_TOOLS_FORMATS_COCO_H

#include "tools/formats/pending.h"
#include "tools/model/photo_job.h"

/* Results are streamed, since a data set at evaluation settings has millions. */
typedef struct {
    Pending file;
    size_t count;
    json_t *images;       /* for each photo of the job: see match_images */
    json_t *category_ids; /* by name, if there is an annotation file */
} CocoResults;

/* `annotations` may be NULL. Call coco_end whether or not this succeeds. */
bool coco_begin(CocoResults *results, const Job *job, const char *path, const char *annotations);
bool coco_add(CocoResults *results, const Photo *photo, karat_vision *detector);
bool coco_end(CocoResults *results, bool ok);

/* COCO's "bbox". */
typedef struct {
    double left, top, width, height;
} CocoBox;

/* Rounded as in the results. */
CocoBox coco_box(karat_box box);

/* The label of the classes of a DETR or a torchvision model that stand for no category. */
#define UNUSED_CLASS "N/A"

#endif
