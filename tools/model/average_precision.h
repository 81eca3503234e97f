/* COCO's measures of a detector: average precision (AP) and average recall (AR) of its boxes. */
#ifndef KARAT_TOOLS_MODEL_AVERAGE_PRECISION_H
#define KARAT_TOOLS_MODEL_AVERAGE_PRECISION_H

#include "tools/formats/annotations.h"

typedef struct {
    CocoBox box;
    double score;
    size_t category;
} Prediction;

typedef enum { AREA_ALL, AREA_SMALL, AREA_MEDIUM, AREA_LARGE, AREA_RANGES } AreaRange;

/* What has been seen of one category. Zeros are nothing. */
typedef struct {
    struct Outcome *outcomes; /* one for each prediction; it goes to free() */
    size_t outcome_count;
    size_t objects[AREA_RANGES]; /* crowds aside */
} Tally;

/* Adds one image to the tallies of all categories. Its predictions come best first. Those of equal
 * score in different images are ranked by the images' `order`. */
void tally_image(Tally *tallies, size_t category_count, size_t order, Objects objects,
                 const Prediction *predictions, size_t prediction_count);

/* The twelve figures of pycocotools' summary, in its order. */
typedef enum {
    AP,
    AP_50,
    AP_75,
    AP_SMALL,
    AP_MEDIUM,
    AP_LARGE,
    AR_1,
    AR_10,
    AR_100,
    AR_SMALL,
    AR_MEDIUM,
    AR_LARGE,
    METRIC_COUNT
} Metric;

typedef struct {
    double of[METRIC_COUNT]; /* NaN where there are no objects to find */
} Metrics;

/* Fills in those of each category, and returns their mean over the categories that have objects. */
Metrics measure_tallies(Tally *tallies, size_t category_count, Metrics *by_category);

#endif
