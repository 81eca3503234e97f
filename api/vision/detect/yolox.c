/* The YOLOX head: no anchors. Each cell predicts one box, in units of its own stride.
 *
 * With t the numbers of the cell in column cx and row cy:
 *
 *     centre x = (t[0] + cx) * stride      width  = exp(t[2]) * stride
 *     centre y = (t[1] + cy) * stride      height = exp(t[3]) * stride
 *     score    = t[4] * t[5 + class]       both have been through a sigmoid in the model
 *
 * The model lists the cells of stride 8 row by row, then those of 16, then those of 32.
 * t = (0.5, 0.5, 0, 0) in cell (3, 2) at stride 8 is that very cell: an 8x8 box at (28, 20). */
#include "api/vision/detect/heads.h"

/* map is (height, width, numbers), for one grid: the box, the objectness and the classes. */
void decode_yolox(const float *map, Grid grid, int numbers, int classes, Candidates *found)
{
    float stride = (float)grid.stride;
    for (int64_t cy = 0; cy < grid.height; cy++)
        for (int64_t cx = 0; cx < grid.width; cx++) {
            int64_t cell = cy * grid.width + cx;
            const float *t = map + cell * numbers;

            /* Most cells hold nothing, and no class can lift a score above the objectness. */
            if (t[OBJECTNESS] <= found->score_threshold)
                continue;

            float x = (t[CENTRE_X] + (float)cx) * stride;
            float y = (t[CENTRE_Y] + (float)cy) * stride;
            float width = expf(t[WIDTH]) * stride;
            float height = expf(t[HEIGHT]) * stride;
            propose_classes(found, box_around(x, y, width, height), cell,
                            (Scores){.values = t + FIRST_CLASS,
                                     .classes = classes,
                                     .step = 1,
                                     .objectness = t[OBJECTNESS]});
        }
}
