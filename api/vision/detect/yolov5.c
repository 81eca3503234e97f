/* The YOLOv5 head: each cell adjusts a few boxes of typical shapes, its anchors.
 *
 * With s the sigmoid of each raw number, for the cell in column cx and row cy:
 *
 *     centre x = (2 s[0] - 0.5 + cx) * stride      width  = (2 s[2])^2 * anchor width
 *     centre y = (2 s[1] - 0.5 + cy) * stride      height = (2 s[3])^2 * anchor height
 *     score    = s[4] * s[5 + class]               objectness times the best class
 *
 * So the centre stays within half a cell of its own, and the size within four times the anchor's.
 * Raw numbers of 0 in cell (3, 2), at stride 8 with anchor 10x13, give a 10x13 box at (28, 20). */
#include <math.h>

#include "api/vision/detect/heads.h"

/* Some exports end with the Sigmoid, and some leave it to us. */
static float squashed(const Table *table, int64_t row, int column, bool has_sigmoid)
{
    float value = at(table, row, column);
    return has_sigmoid ? value : 1 / (1 + expf(-value));
}

void decode_yolov5(const Table *table, Grid grid, Anchor anchor, bool has_sigmoid,
                   Candidates *found)
{
    float stride = (float)grid.stride;
    for (int64_t cy = 0; cy < grid.height; cy++)
        for (int64_t cx = 0; cx < grid.width; cx++) {
            int64_t row = cy * grid.width + cx;

            /* Most cells hold nothing, and no class can lift a score above the objectness. */
            float objectness = squashed(table, row, OBJECTNESS, has_sigmoid);
            if (objectness <= found->least_score)
                continue;

            /* The sigmoid keeps order, so the best class is the same before it and after. */
            int best = best_class(table, row, FIRST_CLASS, found->class_count);
            float score = objectness * squashed(table, row, FIRST_CLASS + best, has_sigmoid);

            float x = 2 * squashed(table, row, CENTRE_X, has_sigmoid) - 0.5F + (float)cx;
            float y = 2 * squashed(table, row, CENTRE_Y, has_sigmoid) - 0.5F + (float)cy;
            float w = 2 * squashed(table, row, WIDTH, has_sigmoid);
            float h = 2 * squashed(table, row, HEIGHT, has_sigmoid);
            karat_box box =
                box_around(x * stride, y * stride, w * w * anchor.width, h * h * anchor.height);
            propose(found, box, score, best);
        }
}

void read_decoded(const Table *table, Candidates *found)
{
    for (int64_t row = 0; row < table->rows; row++) {
        float objectness = at(table, row, OBJECTNESS);
        if (objectness <= found->least_score)
            continue;
        int best = best_class(table, row, FIRST_CLASS, found->class_count);
        karat_box box = box_around(at(table, row, CENTRE_X), at(table, row, CENTRE_Y),
                                   at(table, row, WIDTH), at(table, row, HEIGHT));
        propose(found, box, objectness * at(table, row, FIRST_CLASS + best), best);
    }
}
