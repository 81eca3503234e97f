/* The keypoints of YOLO-pose, which finds people and their poses in one pass.
 *
 * Each prediction follows its classes with two or three numbers for each keypoint, which the model
 * has already decoded:
 *
 *     x, y  = t[0], t[1]      in pixels of the input
 *     score = t[2]            the chance that the point is visible; 1 if the model does not say
 *
 * So all that is left is the way back to the photo. */
#include "api/vision/detect/heads.h"

/* t is (count, numbers). */
void decode_keypoints(const float *t, size_t count, int numbers, const Placement *placement,
                      Size photo, karat_keypoint *keypoints)
{
    for (size_t k = 0; k < count; k++, t += numbers) {
        float score = numbers == 3 ? t[2] : 1;
        keypoints[k] =
            (karat_keypoint){.x = (float)clamp(to_photo(&placement->x, t[0]), photo.width),
                             .y = (float)clamp(to_photo(&placement->y, t[1]), photo.height),
                             .score = isfinite(t[0] + t[1] + score) ? score : 0};
    }
}
