/* Heads that answer with a box for each query, in fractions of the input, in one of two layouts:
 *
 *     batch x queries x classes, and batch x queries x 4    transformers, and the original models
 *     batch x queries x (4 + classes)                       Ultralytics, before it chose the best
 *
 * Newer exports of Ultralytics' RT-DETR give a list, which list.c reads. */
#include <limits.h>
#include <string.h>

#include "api/vision/detect/detector.h"
#include "api/vision/graph_hints.h"

typedef struct {
    bool is_pair;
    bool are_logits; /* of a pair; otherwise the model ends with its softmax or its sigmoid */
    int columns;     /* of the first output */
} Queries;

static bool has_rows(const Output *output)
{
    const Shape *shape = &output->shape;
    return shape->rank == 3 && !output->is_integer && shape_count(shape) > 0 &&
           shape->dims[2] < INT_MAX;
}

bool find_scores_and_boxes(const karat_vision *vision, const Output **scores, const Output **boxes)
{
    const Output *first = vision->outputs, *end = first + vision->output_count;
    for (*scores = first; *scores < end; ++*scores) {
        const char *name = (*scores)->name;
        if (!has_rows(*scores) || strcasestr(name, "box") || strcasestr(name, "dets"))
            continue;
        /* Without its name, a single column is the scores of a list of final boxes. */
        if (!strcasestr(name, "logit") && (end - first != 2 || (*scores)->shape.dims[2] == 1))
            continue;
        for (*boxes = first; *boxes < end; ++*boxes)
            if (*boxes != *scores && has_rows(*boxes) && (*boxes)->shape.dims[2] == BOX_NUMBERS &&
                (*boxes)->shape.dims[1] == (*scores)->shape.dims[1])
                return true;
    }
    return false;
}

static Status wrong_outputs(const karat_vision *vision, Head head)
{
    return WRONG_OUTPUTS(vision, head, "a score for each class and a box, for each query");
}

static Status setup(karat_vision *vision, Settings settings, Detector *detector)
{
    (void)settings;
    Queries *queries;
    TRY_ALLOCATE(queries, pool_allocate(&vision->pool, 1, sizeof *queries));
    detector->layout = queries;
    const Output *scores, *boxes;
    queries->is_pair = find_scores_and_boxes(vision, &scores, &boxes);
    if (!queries->is_pair)
        scores = vision->outputs, boxes = NULL;
    if (!queries->is_pair && (detector->head != HEAD_RTDETR || !has_rows(scores)))
        return wrong_outputs(vision, detector->head);

    const karat_model *model = vision->model;
    bool has_softmax = tail_has(model, scores->name, "Softmax");
    bool has_no_object =
        detector->head == HEAD_DETR && !(has_softmax && tail_has(model, scores->name, "Slice"));
    queries->are_logits = !has_softmax && !tail_has(model, scores->name, "Sigmoid");
    queries->columns = (int)scores->shape.dims[2];
    detector->class_count = queries->columns - (queries->is_pair ? has_no_object : BOX_NUMBERS);
    if (detector->class_count < 1)
        return wrong_outputs(vision, detector->head);
    detector->extras = (Extras){0};
    detector->units = UNITS_FRACTIONS;
    /* Their own code ranks every pair of a query and a class. */
    detector->multi_label = queries->is_pair && detector->head != HEAD_DETR;
    return pipeline_keep_outputs(vision, scores, boxes);
}

static Status read_queries(karat_vision *vision, Detector *detector, Candidates *found)
{
    const Queries *queries = detector->layout;
    const Output *scores = vision->outputs, *boxes = vision->outputs + queries->is_pair;
    if (!has_rows(scores) || scores->shape.dims[2] != queries->columns)
        return wrong_outputs(vision, detector->head);
    int64_t count = scores->shape.dims[1];
    int classes = detector->class_count, columns = queries->columns;
    if (!queries->is_pair)
        read_scored_queries(scores->values + BOX_NUMBERS, columns, scores->values, columns, count,
                            classes, found);
    else if (!has_rows(boxes) || boxes->shape.dims[1] != count ||
             boxes->shape.dims[2] != BOX_NUMBERS)
        return wrong_outputs(vision, detector->head);
    else if (!queries->are_logits)
        read_scored_queries(scores->values, columns, boxes->values, BOX_NUMBERS, count, classes,
                            found);
    else if (detector->head == HEAD_DETR)
        decode_detr(scores->values, boxes->values, count, classes, found);
    else
        decode_rtdetr(scores->values, boxes->values, count, classes, found);
    return STATUS_OK;
}

const Reader QUERIES_READER = {setup, read_queries};
