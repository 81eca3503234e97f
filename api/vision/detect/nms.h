#ifndef KARAT_API_VISION_DETECT_NMS_H
#define KARAT_API_VISION_DETECT_NMS_H

#include "api/vision/detect/heads.h"
#include "core/memory.h"

typedef struct {
    float most_overlap; /* 1 suppresses nothing */
    bool agnostic;      /* boxes of different classes suppress each other too */
    int top_k;
} Suppression;

/* Replaces the candidates with the survivors, best first. */
Status suppress_duplicates(Pool *pool, Suppression rule, Candidates *found);

#endif
