/* The true objects in a set of photos, from COCO annotations or from YOLO text labels. */
#ifndef KARAT_TOOLS_FORMATS_ANNOTATIONS_H
#define KARAT_TOOLS_FORMATS_ANNOTATIONS_H

#include "tools/formats/coco.h"

typedef struct {
    CocoBox box;
    double area;     /* in COCO, that of its mask */
    size_t category; /* a place in the list of categories */
    bool is_crowd;
} Object;

typedef struct {
    Object *items;
    size_t count;
} Objects;

typedef struct {
    bool is_listed;       /* otherwise the data set lacks this photo */
    size_t order;         /* among the images, by id */
    double width, height; /* to which the boxes refer; 0 if not said */
    Objects objects;
} AnnotatedImage;

/* Zeros are none. */
typedef struct {
    Strings categories;     /* their names, by id */
    AnnotatedImage *images; /* one for each photo */
    size_t image_count;
    size_t unseen;           /* the images of the data set that are not among the photos */
    bool is_numbered_from_0; /* the categories' ids are 0, 1, 2 ... */
    bool in_fractions;       /* of the photo, as in YOLO labels; otherwise in pixels */
} Annotations;

/* Release the annotations whether or not these succeed. */
bool read_coco_annotations(const char *path, Strings photos, Annotations *annotations);

/* Reads a file for each photo from `folder`; or, if that is NULL, from where Ultralytics keeps
 * them. The categories are the detector's classes, or the labels' own numbers if it shows none. */
bool read_yolo_labels(const char *folder, Strings photos, const karat_vision *detector,
                      Annotations *annotations);

void release_annotations(Annotations *annotations);

#endif
