/* NonMaxSuppression: of the many boxes that a detector puts on one object, keeps the best.
 *
 * For each image and class, the boxes that score above `score_threshold` are visited from the best
 * down. A box is kept unless it overlaps one that is already kept by more than `iou_threshold`:
 *
 *     intersection over union = shared area / (area of a + area of b - shared area)
 *
 *     boxes (images, count, 4)   scores (images, classes, count)   ->   rows of (image, class, box)
 *
 * A box is two opposite corners (y, x, y, x), or with `center_point_box` (x, y, width, height). */
#include <math.h>
#include <stdlib.h>

#include "ops/shape/indexing.h"

typedef struct {
    double low[2], high[2];
    double score;
    int64_t index;
} Box;

typedef struct {
    bool centered, has_score_threshold;
    int64_t most_per_class;
    double iou_threshold, score_threshold;
    Type type; /* of iou_threshold */
} Settings;

static Box read_box(const Tensor *boxes, int64_t number, bool centered)
{
    Box box = {0};
    for (int axis = 0; axis < 2; axis++) {
        double a = tensor_real(boxes, 4 * number + axis),
               b = tensor_real(boxes, 4 * number + 2 + axis);
        box.low[axis] = centered ? a - b / 2 : a < b ? a : b;
        box.high[axis] = centered ? a + b / 2 : a < b ? b : a;
    }
    return box;
}

static double intersection_over_union(const Box *a, const Box *b)
{
    double shared = 1, area_a = 1, area_b = 1;
    for (int axis = 0; axis < 2; axis++) {
        double low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        double high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
        if (high <= low)
            return 0;
        shared *= high - low;
        area_a *= a->high[axis] - a->low[axis];
        area_b *= b->high[axis] - b->low[axis];
    }
    return shared / (area_a + area_b - shared);
}

/* The threshold was rounded when it was stored: an overlap that rounds to it does not exceed it. */
static bool overlaps(const Settings *settings, const Box *a, const Box *b)
{
    double iou = intersection_over_union(a, b);
    return iou > settings->iou_threshold &&
           round_to_type(settings->type, iou) > settings->iou_threshold;
}

/* Of equal scores, the earlier box is the better. */
static int best_first(const void *left, const void *right)
{
    const Box *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Moves the boxes that are kept to the front, and returns their number. */
static int64_t suppress(const Settings *settings, Box *boxes, int64_t count)
{
    qsort(boxes, (size_t)count, sizeof *boxes, best_first);
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < settings->most_per_class; i++) {
        int64_t better = 0;
        while (better < kept && !overlaps(settings, &boxes[better], &boxes[i]))
            better++;
        if (better == kept)
            boxes[kept++] = boxes[i];
    }
    return kept;
}

/* The boxes of one row of the scores that pass the threshold. Returns their number. */
static int64_t find_candidates(const Call *call, const Settings *settings, int64_t row,
                               double *scores, Box *boxes)
{
    const Tensor *all = call->in[1];
    int64_t image = row / all->shape.dims[1], count = all->shape.dims[2], found = 0;
    convert_elements(TYPE_FLOAT64, scores, all->type,
                     (const char *)all->data + row * bytes_from_axis(all, 2), count);
    for (int64_t i = 0; i < count; i++)
        if (settings->has_score_threshold ? scores[i] > settings->score_threshold
                                          : !isnan(scores[i])) {
            boxes[found] = read_box(call->in[0], image * count + i, settings->centered);
            boxes[found].score = scores[i];
            boxes[found++].index = i;
        }
    return found;
}

static Status read_settings(Call *call, Settings *settings)
{
    const Tensor *boxes = call->in[0], *scores = call->in[1];
    TRY(expect_type(scores, TYPES_FLOAT, "the scores"));
    TRY(expect_rank(scores, 3, 3, "the scores"));
    TRY(expect_shape(boxes, &(Shape){3, {scores->shape.dims[0], scores->shape.dims[2], 4}},
                     "the boxes"));

    const Tensor *most = optional_input(call, 2), *iou = optional_input(call, 3),
                 *score = optional_input(call, 4);
    if (most)
        TRY(expect_scalar(most, TYPES_INDEX, "max_output_boxes_per_class"));
    if (iou)
        TRY(expect_scalar(iou, TYPES_FLOAT, "iou_threshold"));
    if (score)
        TRY(expect_scalar(score, TYPES_FLOAT, "score_threshold"));
    *settings = (Settings){
        .centered = attribute_int(call, "center_point_box", 0) != 0,
        .has_score_threshold = score != NULL,
        .most_per_class = most ? index_at(most, 0) : 0,
        .iou_threshold = iou ? tensor_real(iou, 0) : 0,
        .score_threshold = score ? tensor_real(score, 0) : 0,
        .type = iou ? iou->type : boxes->type,
    };
    REQUIRE(settings->iou_threshold >= 0 && settings->iou_threshold <= 1,
            "iou_threshold is %g, and must be from 0 to 1", settings->iou_threshold);
    return STATUS_OK;
}

typedef struct {
    int64_t image, class, box;
} Selected;

static Status evaluate(Call *call)
{
    Settings settings;
    TRY(read_settings(call, &settings));
    const int64_t *dims = call->in[1]->shape.dims;
    int64_t rows = dims[2] > 0 && settings.most_per_class > 0 ? dims[0] * dims[1] : 0, total = 0;

    double *scores;
    Box *boxes;
    Selected *selected = NULL;
    TRY_ALLOCATE(scores, pool_allocate(&call->pool, (size_t)dims[2], sizeof *scores));
    TRY_ALLOCATE(boxes, pool_allocate(&call->pool, (size_t)dims[2], sizeof *boxes));
    for (int64_t row = 0; row < rows; row++) {
        TRY(runtime_poll(call->runtime));
        int64_t kept =
            suppress(&settings, boxes, find_candidates(call, &settings, row, scores, boxes));
        for (int64_t i = 0; i < kept; i++) {
            TRY_ALLOCATE(selected,
                         pool_grow(&call->pool, selected, (size_t)total, sizeof *selected));
            selected[total++] = (Selected){row / dims[1], row % dims[1], boxes[i].index};
        }
    }

    TRY(tensor_create(&call->out[0], TYPE_INT64, &(Shape){2, {total, 3}}));
    if (selected)
        memcpy(call->out[0].data, selected, tensor_bytes(&call->out[0]));
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "NonMaxSuppression",
     .since = 10,
     .inputs = {2, 5},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .evaluate = evaluate},
};
OPERATOR_FILE(non_max_suppression, operators);
