/* A detector's head makes many predictions: one at each cell of a few grids laid over the input, or
 * one for each of a few hundred learnt queries. Decoding turns those that score well into candidate
 * boxes. Each family's formula has a file of its own; nms.c then removes the duplicates. */
#ifndef KARAT_API_VISION_DETECT_HEADS_H
#define KARAT_API_VISION_DETECT_HEADS_H

#include <math.h>

#include "api/vision/placement.h"
#include "core/memory.h"

/* Every prediction starts with a box. In YOLOv5 and YOLOX, the objectness precedes the classes. */
enum { CENTRE_X, CENTRE_Y, WIDTH, HEIGHT, BOX_NUMBERS };
enum { OBJECTNESS = 4, FIRST_CLASS = 5 };

static inline karat_box box_around(float x, float y, float width, float height)
{
    return (karat_box){x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

static inline float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

/* ---- Candidates (candidates.c) */

typedef struct {
    karat_box box; /* in pixels of the input, before it is turned by `angle` */
    float angle, score;
    int class_index;
    int64_t row; /* which prediction it is, to find its mask or keypoints by */
} Candidate;

typedef struct {
    float score_threshold;
    bool multi_label; /* a box stands for each class that passes, and not only for its best */
    Pool *pool;
    Candidate *items;
    size_t count;
    bool out_of_memory;
} Candidates;

/* Adds the candidate if its score is above the threshold. */
void propose(Candidates *found, Candidate candidate);

/* The score of class i is objectness * values[i * step], with a sigmoid first for logits. */
typedef struct {
    const float *values;
    int classes;
    int64_t step;
    float objectness;
    bool are_logits;
} Scores;

/* Proposes the box with its best class, or with every class if `found` is multi-label. */
void propose_classes(Candidates *found, karat_box box, int64_t row, Scores scores);

/* ---- Grids */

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

/* Where a cell's numbers lie: number i of cell c is at c * cell + i * number. */
typedef struct {
    int64_t cell, number;
} Steps;

/* ---- The families. Each file gives the shapes of its arguments. */

void decode_yolov5(const float *map, Steps steps, Grid grid, int classes, Anchor anchor,
                   bool are_logits, Candidates *found);
void decode_yolox(const float *map, Grid grid, int numbers, int classes, Candidates *found);
void read_decoded(const float *rows, int64_t count, int numbers, int classes, Candidates *found);
void decode_yolov8(const float *t, int64_t cells, int classes, Candidates *found);

void decode_detr(const float *logits, const float *boxes, int64_t queries, int classes,
                 Candidates *found);
void decode_rtdetr(const float *logits, const float *boxes, int64_t queries, int classes,
                   Candidates *found);
void read_scored_queries(const float *scores, int score_step, const float *boxes, int box_step,
                         int64_t queries, int classes, Candidates *found);

void mix_prototypes(const float *weights, const float *prototypes, int count, int64_t pixels,
                    float *logits);
void decode_keypoints(const float *t, size_t count, int numbers, const Placement *placement,
                      Size photo, karat_keypoint *keypoints);

karat_oriented_box oriented_to_photo(const Placement *placement, karat_box box, float angle);
karat_box enclosing_box(const karat_oriented_box *box, Size photo);

#endif
