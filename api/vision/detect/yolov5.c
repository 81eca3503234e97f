/* The YOLOv5 head: each cell adjusts a few boxes of typical shapes, its anchors.
 *
 * With s the sigmoid of each raw number, for the cell in column cx and row cy:
 *
 *     centre x = (2 s[0] - 0.5 + cx) * stride      width  = (2 s[2])^2 * anchor width
 *     centre y = (2 s[1] - 0.5 + cy) * stride      height = (2 s[3])^2 * anchor height
 *     score    = s[4] * s[5 + class]               objectness times the class's own
 *
 * So the centre stays within half a cell of its own, and the size within four times the anchor's.
 * Raw numbers of 0 in cell (3, 2), at stride 8 with anchor 10x13, give a 10x13 box at (28, 20). */
#include "api/vision/detect/heads.h"

/* map is (height, width, 5 + classes), for one anchor. Exports order those axes in several ways,
 * hence the steps; and some end with the sigmoid, while others leave it to us. */
void decode_yolov5(const float *map, Steps steps, Grid grid, int classes, Anchor anchor,
                   bool are_logits, Candidates *found)
{
    float stride = (float)grid.stride;
    for (int64_t cy = 0; cy < grid.height; cy++)
        for (int64_t cx = 0; cx < grid.width; cx++) {
            int64_t cell = cy * grid.width + cx;
            const float *t = map + cell * steps.cell;

            /* Most cells hold nothing, and no class can lift a score above the objectness. */
            float objectness = t[OBJECTNESS * steps.number];
            objectness = are_logits ? sigmoid(objectness) : objectness;
            if (objectness <= found->score_threshold)
                continue;

            float s[BOX_NUMBERS];
            for (int i = 0; i < BOX_NUMBERS; i++)
                s[i] = are_logits ? sigmoid(t[i * steps.number]) : t[i * steps.number];
            float x = (2 * s[CENTRE_X] - 0.5F + (float)cx) * stride;
            float y = (2 * s[CENTRE_Y] - 0.5F + (float)cy) * stride;
            float width = (2 * s[WIDTH]) * (2 * s[WIDTH]) * anchor.width;
            float height = (2 * s[HEIGHT]) * (2 * s[HEIGHT]) * anchor.height;
            propose_classes(found, box_around(x, y, width, height), cell,
                            (Scores){.values = t + FIRST_CLASS * steps.number,
                                     .classes = classes,
                                     .step = steps.number,
                                     .objectness = objectness,
                                     .are_logits = are_logits});
        }
}

/* For YOLOv5 and YOLOX models that have applied their formula themselves. rows is (count, numbers):
 * the box in pixels, the objectness, the classes, and perhaps more. */
void read_decoded(const float *rows, int64_t count, int numbers, int classes, Candidates *found)
{
    for (int64_t row = 0; row < count; row++) {
        const float *t = rows + row * numbers;
        if (t[OBJECTNESS] > found->score_threshold)
            propose_classes(found, box_around(t[CENTRE_X], t[CENTRE_Y], t[WIDTH], t[HEIGHT]), row,
                            (Scores){.values = t + FIRST_CLASS,
                                     .classes = classes,
                                     .step = 1,
                                     .objectness = t[OBJECTNESS]});
    }
}
