#ifndef KARAT_API_VISION_POSE_HEATMAP_H
#define KARAT_API_VISION_POSE_HEATMAP_H

#include "api/karat.h"

typedef struct {
    const float *values; /* height x width */
    int64_t height, width;
} Heatmap;

/* The peak, in pixels of the heatmap, and its height as the score: not finite if there is none. */
karat_keypoint find_peak(const Heatmap *heatmap);

#endif
