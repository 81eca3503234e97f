/* Models with NMS inside, or that need none, give a list of final boxes. What its columns lack
 * comes in other outputs.
 *
 *     6 columns   x1, y1, x2, y2, score, class           YOLOv10, Ultralytics with nms=True
 *                 the same, then keypoints or mask weights
 *                 cx, cy, w, h, score, class             Ultralytics' RT-DETR, in fractions
 *     7 columns   batch, x1, y1, x2, y2, class, score    YOLOv7
 *                 cx, cy, w, h, score, class, angle      Ultralytics' oriented boxes
 *     5 columns   x1, y1, x2, y2, score; and classes     MMDeploy
 *     4 columns   x1, y1, x2, y2; and scores, classes and perhaps their count or their masks */
#include <string.h>

#include "api/vision/detect/detector.h"
#include "api/vision/graph_hints.h"

enum { LARGEST_INDEX = 1 << 20 }; /* more classes or images than any detector has */

enum { X1, Y1, X2, Y2, CX, CY, W, H, ANGLE, SCORE, CLASS, BATCH, FIELD_COUNT };
static const char *const FIELD_NAMES[FIELD_COUNT] = {
    [X1] = "x1",       [Y1] = "y1",       [X2] = "x2",       [Y2] = "y2",
    [CX] = "cx",       [CY] = "cy",       [W] = "w",         [H] = "h",
    [ANGLE] = "angle", [SCORE] = "score", [CLASS] = "class", [BATCH] = "batch"};

typedef struct {
    const Output *boxes, *count;
    struct {
        const Output *output; /* NULL for a field that is absent */
        int64_t column;
    } fields[FIELD_COUNT];
} List;

static bool has(const List *list, int field)
{
    return list->fields[field].output != NULL;
}

static int64_t last_dim(const Output *output)
{
    return output->shape.dims[output->shape.rank - 1];
}

static const Output *find_boxes(const karat_vision *vision)
{
    const Output *best = NULL;
    for (const Output *output = vision->outputs; output < vision->outputs + vision->output_count;
         output++) {
        int rank = output->shape.rank;
        if ((rank == 2 || rank == 3) && last_dim(output) >= BOX_NUMBERS &&
            (!best || rank > best->shape.rank ||
             (rank == best->shape.rank && last_dim(output) == BOX_NUMBERS)))
            best = output;
    }
    return best;
}

static const char *usual_columns(const Output *boxes, const Extras *extras, bool is_rtdetr)
{
    if (is_rtdetr)
        return "cx,cy,w,h,score,class";
    if (extras->kind == EXTRA_ANGLE)
        return "cx,cy,w,h,score,class,angle";
    if (last_dim(boxes) == 7 && strstr(boxes->name, "classid_score_x1y1x2y2"))
        return "batch,class,score,x1,y1,x2,y2";
    if (last_dim(boxes) == 7 && extras->kind == EXTRA_NONE)
        return "batch,x1,y1,x2,y2,class,score";
    return last_dim(boxes) == 4   ? "x1,y1,x2,y2"
           : last_dim(boxes) == 5 ? "x1,y1,x2,y2,score"
                                  : "x1,y1,x2,y2,score,class";
}

static Status assign_columns(const char *columns, List *list)
{
    for (int64_t column = 0; *columns; column++) {
        size_t length = strcspn(columns, ",");
        int field = 0;
        while (field < FIELD_COUNT && (strlen(FIELD_NAMES[field]) != length ||
                                       strncmp(columns, FIELD_NAMES[field], length) != 0))
            field++;
        if (field == FIELD_COUNT && strncmp(columns, "skip", max_int((int64_t)length, 4)) != 0)
            return fail(STATUS_BAD_INPUT,
                        "--columns takes x1, y1, x2, y2, cx, cy, w, h, angle, score, class, batch "
                        "and skip, not \"%.*s\"",
                        (int)length, columns);
        if (column == last_dim(list->boxes))
            return fail(STATUS_BAD_INPUT, "--columns names more than the %lld columns of \"%s\"",
                        (long long)column, list->boxes->name);
        if (field < FIELD_COUNT) {
            list->fields[field].output = list->boxes;
            list->fields[field].column = column;
        }
        columns += length + (columns[length] == ',');
    }
    return STATUS_OK;
}

/* Masks are boxes x 1 x height x width, or 1 x boxes x height x width. */
static bool holds_masks(const Output *output, const Output *boxes)
{
    const Shape *shape = &output->shape;
    int64_t rows = shape_product(&boxes->shape, 0, boxes->shape.rank - 1);
    bool named = strcasestr(output->name, "mask");
    if (rows == 0 && named) /* a Loop that made no turn may give any empty shape */
        return shape_count(shape) == 0;
    return shape->rank == 4 && (named || (boxes->shape.rank == 2 && shape->dims[1] == 1)) &&
           shape_product(shape, 0, 2) == rows;
}

/* Their names tell the other outputs apart, or else their types do. */
static void assign_other_outputs(const karat_vision *vision, List *list, Extras *extras)
{
    for (const Output *output = vision->outputs; output < vision->outputs + vision->output_count;
         output++) {
        const char *name = output->name;
        if (extras->kind == EXTRA_NONE && holds_masks(output, list->boxes))
            *extras = (Extras){.kind = EXTRA_OWN_MASK, .masks = output};
        if (output == list->boxes || output == extras->masks || output->shape.rank > 3)
            continue;
        bool is_class =
            strcasestr(name, "class") || strcasestr(name, "label") || output->is_integer;
        int field = is_class && !strcasestr(name, "score") ? CLASS : SCORE;
        if (strcasestr(name, "num") || strcasestr(name, "count"))
            list->count = output;
        else if (!has(list, field))
            list->fields[field].output = output;
    }
}

/* Along one axis, a box is its two edges, or its size and either its centre or its first edge. */
typedef struct {
    int low, high, centre, size;
} AxisFields;
static const AxisFields ACROSS = {X1, X2, CX, W}, DOWN = {Y1, Y2, CY, H};

/* A field that the box needs and lacks, or FIELD_COUNT. */
static int missing_field(const List *list, AxisFields axis)
{
    if (has(list, axis.size))
        return has(list, axis.centre) || has(list, axis.low) ? FIELD_COUNT : axis.centre;
    if (has(list, axis.centre))
        return axis.size;
    return !has(list, axis.low) ? axis.low : !has(list, axis.high) ? axis.high : FIELD_COUNT;
}

static void read_edges(const List *list, AxisFields axis, const float *value, float *low,
                       float *high)
{
    bool centred = has(list, axis.centre);
    float size = value[axis.size];
    *low = centred ? value[axis.centre] - size / 2 : value[axis.low];
    *high = centred                ? value[axis.centre] + size / 2
            : has(list, axis.size) ? *low + size
                                   : value[axis.high];
}

/* The list does not show how many classes there are, but the layer that scores them may. */
static int count_classes(const karat_vision *vision, const char *scores)
{
    if (vision->labels.count)
        return (int)vision->labels.count;
    int coco = (int)COCO_LABELS.count;
    if (tail_starts_with_channels(vision->model, scores, coco) ||
        tail_starts_with_channels(vision->model, scores, FIRST_CLASS + coco) ||
        tail_starts_with_channels(vision->model, scores, YOLOV5_ANCHORS * (FIRST_CLASS + coco)))
        return coco;
    return tail_starts_with_channels(vision->model, scores, COCO_IDS) ? COCO_IDS : 0;
}

static Status setup(karat_vision *vision, Settings settings, Detector *detector)
{
    List *list;
    Extras *extras = &detector->extras;
    TRY_ALLOCATE(list, pool_allocate(&vision->pool, 1, sizeof *list));
    detector->layout = list;
    list->boxes = find_boxes(vision);
    if (!list->boxes)
        return WRONG_OUTPUTS(vision, detector->head, "a list of boxes");
    if (extras->kind != EXTRA_ANGLE && last_dim(list->boxes) < LIST_NUMBERS + extras->count)
        *extras = (Extras){0};

    bool is_rtdetr = detector->head == HEAD_RTDETR || declares_rtdetr(vision);
    const char *given = setting_text(settings, "columns");
    const char *columns = given ? given : usual_columns(list->boxes, extras, is_rtdetr);
    TRY(assign_columns(columns, list));
    assign_other_outputs(vision, list, extras);
    const int needed[] = {missing_field(list, ACROSS), missing_field(list, DOWN), SCORE,
                          extras->kind == EXTRA_ANGLE ? ANGLE : FIELD_COUNT};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (needed[i] != FIELD_COUNT && !has(list, needed[i]))
            return fail(STATUS_BAD_INPUT,
                        "with --columns %s, nothing gives %s among the outputs %s", columns,
                        FIELD_NAMES[needed[i]], outputs_text(vision).text);
    SUMMARISE(vision, " with columns %s", columns);

    if (has(list, ANGLE))
        *extras = (Extras){.kind = EXTRA_ANGLE};
    if (is_rtdetr)
        detector->units = UNITS_FRACTIONS;
    detector->guessed_corners = !given && has(list, X2) && !declares_ultralytics(vision->model);
    detector->class_count = count_classes(vision, list->fields[SCORE].output->name);
    return STATUS_OK;
}

/* The number of rows for the first image, once every field is known to have them. */
static Status count_rows(const karat_vision *vision, const Detector *detector, int64_t *rows)
{
    const List *list = detector->layout;
    const Shape *shape = &list->boxes->shape;
    if ((shape->rank != 2 && shape->rank != 3) || last_dim(list->boxes) < detector->extras.count)
        return WRONG_OUTPUTS(vision, detector->head, "a list of boxes");
    int64_t all_rows = shape_product(shape, 0, shape->rank - 1);
    for (int field = 0; field < FIELD_COUNT; field++) {
        const Output *output = list->fields[field].output;
        if (output == list->boxes ? list->fields[field].column >= last_dim(output)
                                  : output && shape_count(&output->shape) != all_rows)
            return WRONG_OUTPUTS(vision, detector->head, "one score and one class for each box");
    }
    if (detector->extras.kind == EXTRA_OWN_MASK &&
        !holds_masks(detector->extras.masks, list->boxes))
        return WRONG_OUTPUTS(vision, detector->head, "one mask for each box");
    *rows = all_rows ? shape->dims[shape->rank - 2] : 0;
    if (list->count && shape_count(&list->count->shape) > 0)
        *rows = (int64_t)fmin(fmax(list->count->values[0], 0), (double)*rows);
    return STATUS_OK;
}

static bool is_index(float value)
{
    return value == floorf(value) && value >= 0 && value < LARGEST_INDEX;
}

static Status read_list(karat_vision *vision, Detector *detector, Candidates *found)
{
    const List *list = detector->layout;
    int64_t rows;
    TRY(count_rows(vision, detector, &rows));
    int64_t columns = last_dim(list->boxes);
    for (int64_t row = 0; row < rows; row++) {
        float value[FIELD_COUNT] = {0};
        for (int field = 0; field < FIELD_COUNT; field++) {
            const Output *output = list->fields[field].output;
            int64_t step = output == list->boxes ? columns : 1;
            if (output)
                value[field] = output->values[row * step + list->fields[field].column];
        }
        if (!(value[SCORE] > 0) || value[CLASS] == -1 || isnan(value[CLASS])) /* padding, or NaN */
            continue;
        if (!is_index(value[CLASS]) || !is_index(value[BATCH]))
            return fail(STATUS_BAD_INPUT,
                        "a box has class %g and batch %g, so the columns are not those assumed: "
                        "give --head rtdetr for an RT-DETR, or else --columns",
                        value[CLASS], value[BATCH]);
        Candidate candidate = {.angle = value[ANGLE],
                               .score = value[SCORE],
                               .class_index = (int)value[CLASS],
                               .row = row};
        read_edges(list, ACROSS, value, &candidate.box.left, &candidate.box.right);
        read_edges(list, DOWN, value, &candidate.box.top, &candidate.box.bottom);
        if (value[BATCH] == 0)
            propose(found, candidate);
    }
    int count = detector->extras.count;
    if (rows)
        detector->extras.table = (Table){.values = list->boxes->values + columns - count,
                                         .rows = rows,
                                         .columns = count,
                                         .row_step = columns,
                                         .column_step = 1};
    return STATUS_OK;
}

const Reader LIST_READER = {setup, read_list};
