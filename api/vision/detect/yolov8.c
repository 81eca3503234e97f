/* The head of YOLOv8 and its successors: no anchors, and no objectness.
 *
 * Each cell predicts its distances to the four sides of a box, and the model itself turns them into
 * pixels. What is left to do is to pick the class:
 *
 *     centre x, centre y, width, height = t[0], t[1], t[2], t[3]
 *     score                             = t[4 + class]
 *
 * Its variants put more numbers after the classes: see yolo_seg.c, yolo_pose.c and yolo_obb.c. */
#include "api/vision/detect/heads.h"

/* t is (4 + classes, cells). */
void decode_yolov8(const float *t, int64_t cells, int classes, Candidates *found)
{
    const float *x = t + CENTRE_X * cells, *y = t + CENTRE_Y * cells;
    const float *width = t + WIDTH * cells, *height = t + HEIGHT * cells;
    const float *scores = t + BOX_NUMBERS * cells;
    for (int64_t cell = 0; cell < cells; cell++)
        propose_classes(
            found, box_around(x[cell], y[cell], width[cell], height[cell]), cell,
            (Scores){.values = scores + cell, .classes = classes, .step = cells, .objectness = 1});
}
