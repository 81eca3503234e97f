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

#include "ops/detect/box_index.h"
#include "ops/interruption.h"
#include "ops/shape/indexing.h"

typedef struct {
    double top, left, bottom, right;
    double score;
    int64_t index;
} Box;

static double intersection_over_union(const Box *a, const Box *b)
{
    double top = a->top > b->top ? a->top : b->top;
    double left = a->left > b->left ? a->left : b->left;
    double bottom = a->bottom < b->bottom ? a->bottom : b->bottom;
    double right = a->right < b->right ? a->right : b->right;
    if (bottom <= top || right <= left)
        return 0;

    double shared = (bottom - top) * (right - left);
    double area_a = (a->bottom - a->top) * (a->right - a->left);
    double area_b = (b->bottom - b->top) * (b->right - b->left);
    return shared / (area_a + area_b - shared);
}

/* `boxes` (count) are those of one class, from the best down. Moves those that are kept, `most` at
 * the most, to the front, and returns their number. */
static int64_t suppress(Box *boxes, int64_t count, double iou_threshold, int64_t most)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < most; i++) {
        bool overlaps = false;
        for (int64_t j = 0; j < kept && !overlaps; j++)
            overlaps = intersection_over_union(&boxes[j], &boxes[i]) > iou_threshold;
        if (!overlaps)
            boxes[kept++] = boxes[i];
    }
    return kept;
}

/* ---- Thousands of boxes make millions of pairs, of which few touch. */

enum { MANY_BOXES = 128 };

static Extent extent_of(const Box *box)
{
    return (Extent){.least = {box->top, box->left}, .most = {box->bottom, box->right}};
}

/* False for most pairs that do not overlap by the threshold, with no division and no branch. */
static inline bool may_overlap(const Box *a, const Box *b, double threshold)
{
    const double margin = 0.99;
    double height =
        (a->bottom < b->bottom ? a->bottom : b->bottom) - (a->top > b->top ? a->top : b->top);
    double width =
        (a->right < b->right ? a->right : b->right) - (a->left > b->left ? a->left : b->left);
    double areas =
        (a->bottom - a->top) * (a->right - a->left) + (b->bottom - b->top) * (b->right - b->left);
    return (height + fabs(height)) / 2 * width * (1 + threshold) >= margin * threshold * areas;
}

/* As `suppress`, but each box meets only those that the index finds near it. */
static int64_t suppress_many(const Call *call, IndexWord *index, Box *boxes, int64_t count,
                             double iou_threshold, int64_t most)
{
    Extent whole = extent_of(boxes);
    for (const Box *box = boxes; box < boxes + count; box++)
        whole =
            (Extent){.least = {fmin(whole.least[0], box->top), fmin(whole.least[1], box->left)},
                     .most = {fmax(whole.most[0], box->bottom), fmax(whole.most[1], box->right)}};
    memset(index, 0, (size_t)divide_up(min_int(count, most), BOXES_IN_WORD) * sizeof *index);

    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < most && !must_stop_at(call, i, kept); i++) {
        Extent extent = extent_of(&boxes[i]);
        Cells cells = cells_of(&whole, &extent);
        bool overlaps = false;
        for (int64_t first = 0; first < kept && !overlaps; first += BOXES_IN_WORD)
            for (uint64_t near = index_near(&index[first / BOXES_IN_WORD], &cells);
                 near && !overlaps; near &= near - 1) {
                const Box *other = &boxes[first + __builtin_ctzll(near)];
                overlaps = may_overlap(other, &boxes[i], iou_threshold) &&
                           intersection_over_union(other, &boxes[i]) > iou_threshold;
            }
        if (!overlaps) {
            index_add(index, kept, &cells);
            boxes[kept++] = boxes[i];
        }
    }
    return kept;
}

/* ---- From the tensors to boxes, and back */

typedef struct {
    bool centered, has_score_threshold;
    int64_t most_per_class;
    double iou_threshold, score_threshold;
} Settings;

static Box read_box(const Tensor *boxes, int64_t number, bool centered)
{
    double v[4];
    widen_row(boxes, number, 4, v);
    if (centered)
        return (Box){.top = v[1] - v[3] / 2,
                     .left = v[0] - v[2] / 2,
                     .bottom = v[1] + v[3] / 2,
                     .right = v[0] + v[2] / 2};
    return (Box){.top = v[0] < v[2] ? v[0] : v[2],
                 .left = v[1] < v[3] ? v[1] : v[3],
                 .bottom = v[0] < v[2] ? v[2] : v[0],
                 .right = v[1] < v[3] ? v[3] : v[1]};
}

/* Of equal scores, the earlier box is the better. */
static int best_first(const void *left, const void *right)
{
    const Box *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* The boxes of one row of the scores that pass the threshold, best first. Returns their number. */
static int64_t find_candidates(const Call *call, const Settings *settings, int64_t row,
                               double *scores, Box *boxes)
{
    const Tensor *all = call->in[1];
    int64_t image = row / all->shape.dims[1], count = all->shape.dims[2], found = 0;
    widen_row(all, row, count, scores);
    for (int64_t i = 0; i < count; i++)
        if (settings->has_score_threshold ? scores[i] > settings->score_threshold
                                          : !isnan(scores[i])) {
            boxes[found] = read_box(call->in[0], image * count + i, settings->centered);
            boxes[found].score = scores[i];
            boxes[found++].index = i;
        }
    qsort(boxes, (size_t)found, sizeof *boxes, best_first);
    return found;
}

/* A threshold was rounded when it was stored, so an overlap that rounds to it does not exceed it.
 * This finds the largest such overlap by bisection. */
static double last_that_rounds_to(Type type, double threshold)
{
    double low = threshold, high = 2;
    for (;;) {
        double middle = (low + high) / 2;
        if (middle == low || middle == high)
            return low;
        *(round_to_type(type, middle) > threshold ? &high : &low) = middle;
    }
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
    };
    REQUIRE(settings->iou_threshold >= 0 && settings->iou_threshold <= 1,
            "iou_threshold is %g, and must be from 0 to 1", settings->iou_threshold);
    settings->iou_threshold =
        last_that_rounds_to((iou ? iou : boxes)->type, settings->iou_threshold);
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
    IndexWord *index;
    Selected *selected = NULL;
    TRY_ALLOCATE(
        index,
        pool_allocate(&call->pool,
                      (size_t)clamp_int(settings.most_per_class, 0, dims[2]) / BOXES_IN_WORD + 1,
                      sizeof *index));
    TRY_ALLOCATE(scores, pool_allocate(&call->pool, (size_t)dims[2], sizeof *scores));
    TRY_ALLOCATE(boxes, pool_allocate(&call->pool, (size_t)dims[2], sizeof *boxes));
    for (int64_t row = 0; row < rows; row++) {
        TRY(runtime_poll(call->runtime));
        int64_t count = find_candidates(call, &settings, row, scores, boxes);
        int64_t kept = count < MANY_BOXES
                           ? suppress(boxes, count, settings.iou_threshold, settings.most_per_class)
                           : suppress_many(call, index, boxes, count, settings.iou_threshold,
                                           settings.most_per_class);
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
