#ifndef KARAT_API_VISION_DETECT_NMS_H
#define KARAT_API_VISION_DETECT_NMS_H

#include "api/vision/detect/heads.h"

typedef struct {
    float iou_threshold;   /* 1 suppresses nothing */
    bool agnostic;         /* boxes of different classes suppress each other too */
    bool rotated;          /* the boxes' angles count */
    size_t max_candidates; /* only this many of the best go in */
    size_t top_k;          /* and only this many come out */
} Suppression;

/* Replaces the candidates with the survivors, best first. */
Status suppress_duplicates(Suppression rule, Candidates *found);

/* Its part for oriented boxes, which are in order of score already. */
Status suppress_rotated(Suppression rule, Candidates *found);

#endif
