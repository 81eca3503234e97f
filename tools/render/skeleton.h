#ifndef KARAT_TOOLS_RENDER_SKELETON_H
#define KARAT_TOOLS_RENDER_SKELETON_H

#include "tools/render/image.h"

/* Draws the keypoints that reach `least_score`, and the limbs between them. The left side is green,
 * the right orange and the middle blue. */
void draw_skeleton(Image *image, const karat_skeleton *skeleton, const karat_keypoint *points,
                   karat_box box, float least_score);

#endif
