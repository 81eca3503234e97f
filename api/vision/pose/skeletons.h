#ifndef KARAT_API_VISION_POSE_SKELETONS_H
#define KARAT_API_VISION_POSE_SKELETONS_H

#include "api/vision/labels.h"

/* The setting "skeleton", or else the first one with this many keypoints. */
Status choose_skeleton(Pool *pool, Settings settings, size_t keypoint_count,
                       karat_skeleton *skeleton);

#endif
