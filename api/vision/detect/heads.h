/* A detector's head makes a prediction at each cell of a few grids laid over the input. Decoding
 * turns those that score well into boxes, in pixels of the input. yolov5.c, yolox.c and yolov8.c
 * each give one family's formula; nms.c then removes the duplicates. */
#ifndef KARAT_API_VISION_DETECT_HEADS_H
#define KARAT_API_VISION_DETECT_HEADS_H

#include "api/vision/placement.h"

/* A row for each prediction, whichever way the tensor stores them. */
typedef struct {
    const float *values;
    int64_t rows, columns;
    int64_t row_step, column_step;
} Table;

/* The columns of YOLOv5 and YOLOX. The class scores follow. */
enum { CENTRE_X, CENTRE_Y, WIDTH, HEIGHT, OBJECTNESS, FIRST_CLASS };

static inline float at(const Table *table, int64_t row, int64_t column)
{
    return table->values[row * table->row_step + column * table->column_step];
}

/* Which of the `count` columns from `first` on is the largest in this row, counted from 0. */
static inline int best_class(const Table *table, int64_t row, int first, int count)
{
    int best = 0;
    float largest = at(table, row, first);
    for (int i = 1; i < count; i++)
        if (at(table, row, first + i) > largest) {
            largest = at(table, row, first + i);
            best = i;
        }
    return best;
}

static inline karat_box box_around(float x, float y, float width, float height)
{
    return (karat_box){x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

typedef struct {
    karat_box box;
    float score;
    int class_index;
} Candidate;

typedef struct {
    int class_count;
    float least_score;
    Candidate *items; /* with room for every row */
    size_t count;
} Candidates;

static inline void propose(Candidates *found, karat_box box, float score, int class_index)
{
    if (score > found->least_score)
        found->items[found->count++] = (Candidate){box, score, class_index};
}

/* Cells of `stride` pixels that cover the input. */
typedef struct {
    int64_t width, height;
    int stride;
} Grid;

static inline Grid grid_over(Size input, int stride)
{
    return (Grid){(input.width + stride - 1) / stride, (input.height + stride - 1) / stride,
                  stride};
}

typedef struct {
    float width, height;
} Anchor;

/* The rows are the cells of one grid, for one anchor. */
void decode_yolov5(const Table *table, Grid grid, Anchor anchor, bool has_sigmoid,
                   Candidates *found);

/* The rows are the cells of one grid. */
void decode_yolox(const Table *table, Grid grid, Candidates *found);

/* For YOLOv5 and YOLOX models that have applied their formula themselves. */
void read_decoded(const Table *table, Candidates *found);

void decode_yolov8(const Table *table, Candidates *found);

#endif
