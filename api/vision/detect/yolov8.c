/* The head of YOLOv8 and its successors: no anchors, and no objectness.
 *
 * Each cell predicts its distances to the four sides of a box, and the model itself turns them into
 * pixels. What is left to do is to pick the class:
 *
 *     centre x, centre y, width, height = t[0], t[1], t[2], t[3]
 *     score                             = t[4 + class]
 *
 * The tensor is (4 + classes) x cells, so that a row of the table is a column of the tensor. */
#include "api/vision/detect/heads.h"

void decode_yolov8(const Table *table, Candidates *found)
{
    const int first_class = HEIGHT + 1;
    for (int64_t row = 0; row < table->rows; row++) {
        int best = best_class(table, row, first_class, found->class_count);
        karat_box box = box_around(at(table, row, CENTRE_X), at(table, row, CENTRE_Y),
                                   at(table, row, WIDTH), at(table, row, HEIGHT));
        propose(found, box, at(table, row, first_class + best), best);
    }
}
