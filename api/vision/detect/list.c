/* Models with NMS inside give a list of final boxes. What its columns lack comes in other outputs.
 *
 *     6 columns   x1, y1, x2, y2, score, class           YOLOv10, Ultralytics with nms=True
 *     7 columns   batch, x1, y1, x2, y2, class, score    YOLOv7
 *     5 columns   x1, y1, x2, y2, score; and classes     MMDeploy
 *     4 columns   x1, y1, x2, y2; and scores, classes and perhaps their count */
#include <math.h>
#include <string.h>

#include "api/vision/detect/detector.h"
#include "api/vision/graph_hints.h"

enum { LARGEST_INDEX = 1 << 20 }; /* more classes or images than any detector has */

typedef enum { X1, Y1, X2, Y2, SCORE, CLASS, BATCH, FIELD_COUNT } Field;
static const char *const FIELD_NAMES[] = {"x1", "y1", "x2", "y2", "score", "class", "batch"};

typedef struct {
    const Output *boxes, *count;
    struct {
        const Output *output; /* NULL for a field that is absent */
        int64_t column;
    } fields[FIELD_COUNT];
} List;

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
        if ((rank == 2 || rank == 3) && last_dim(output) >= 4 &&
            (!best || rank > best->shape.rank ||
             (rank == best->shape.rank && last_dim(output) == 4)))
            best = output;
    }
    return best;
}

static const char *usual_columns(const Output *boxes)
{
    if (last_dim(boxes) == 7 && strstr(boxes->name, "classid_score_x1y1x2y2"))
        return "batch,class,score,x1,y1,x2,y2";
    if (last_dim(boxes) == 7)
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
            return fail(
                STATUS_BAD_INPUT,
                "--columns takes x1, y1, x2, y2, score, class, batch and skip, not \"%.*s\"",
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

/* Their names tell the other outputs apart, or else their types do. */
static void assign_other_outputs(const karat_vision *vision, List *list)
{
    for (const Output *output = vision->outputs; output < vision->outputs + vision->output_count;
         output++) {
        const char *name = output->name;
        if (output == list->boxes || output->shape.rank > 3)
            continue;
        bool is_class =
            strcasestr(name, "class") || strcasestr(name, "label") || output->is_integer;
        Field field = is_class && !strcasestr(name, "score") ? CLASS : SCORE;
        if (strcasestr(name, "num") || strcasestr(name, "count"))
            list->count = output;
        else if (!list->fields[field].output)
            list->fields[field].output = output;
    }
}

static Status setup(karat_vision *vision, Settings settings, Head head, void **layout,
                    int *class_count)
{
    List *list;
    TRY_ALLOCATE(list, pool_allocate(&vision->pool, 1, sizeof *list));
    *layout = list;
    list->boxes = find_boxes(vision);
    if (!list->boxes)
        return WRONG_OUTPUTS(vision, head, "a list of boxes");
    const char *columns = setting_text(settings, "columns");
    columns = columns ? columns : usual_columns(list->boxes);
    TRY(assign_columns(columns, list));
    assign_other_outputs(vision, list);
    for (int field = X1; field <= SCORE; field++)
        if (!list->fields[field].output)
            return fail(STATUS_BAD_INPUT,
                        "with --columns %s, nothing gives %s among the outputs %s", columns,
                        FIELD_NAMES[field], outputs_text(vision).text);
    SUMMARISE(vision, " with columns %s", columns);

    /* The list does not show how many classes there are, but the layer that scores them may. */
    int coco = (int)COCO_LABELS.count;
    const char *scores = list->fields[SCORE].output->name;
    bool is_coco = tail_starts_with_channels(vision->model, scores, coco) ||
                   tail_starts_with_channels(vision->model, scores, FIRST_CLASS + coco) ||
                   tail_starts_with_channels(vision->model, scores, 3 * (FIRST_CLASS + coco));
    *class_count = vision->labels.count ? (int)vision->labels.count : is_coco ? coco : 0;
    return STATUS_OK;
}

/* The number of rows for the first image, once every field is known to have them. */
static Status count_rows(const karat_vision *vision, const List *list, int64_t *rows)
{
    const Shape *shape = &list->boxes->shape;
    if (shape->rank != 2 && shape->rank != 3)
        return WRONG_OUTPUTS(vision, HEAD_NMS, "a list of boxes");
    int64_t all_rows = shape_product(shape, 0, shape->rank - 1);
    for (int field = 0; field < FIELD_COUNT; field++) {
        const Output *output = list->fields[field].output;
        if (output == list->boxes ? list->fields[field].column >= last_dim(output)
                                  : output && shape_count(&output->shape) != all_rows)
            return WRONG_OUTPUTS(vision, HEAD_NMS, "one score and one class for each box");
    }
    *rows = all_rows ? shape->dims[shape->rank - 2] : 0;
    if (list->count && shape_count(&list->count->shape) > 0)
        *rows = (int64_t)fmin(fmax(list->count->values[0], 0), (double)*rows);
    return STATUS_OK;
}

static bool is_index(float value)
{
    return value == floorf(value) && value >= 0 && value < LARGEST_INDEX;
}

static Status read_list(karat_vision *vision, Head head, const void *layout, Candidates *found)
{
    (void)head;
    const List *list = layout;
    int64_t rows;
    TRY(count_rows(vision, list, &rows));
    TRY(make_room(vision, rows, found));
    for (int64_t row = 0; row < rows; row++) {
        float value[FIELD_COUNT] = {0};
        for (int field = 0; field < FIELD_COUNT; field++) {
            const Output *output = list->fields[field].output;
            int64_t step = output == list->boxes ? last_dim(output) : 1;
            if (output)
                value[field] = output->values[row * step + list->fields[field].column];
        }
        if (value[SCORE] <= 0 || value[CLASS] == -1) /* padding */
            continue;
        if (!is_index(value[CLASS]) || !is_index(value[BATCH]))
            return fail(STATUS_BAD_INPUT,
                        "a box has class %g and batch %g, so the columns are in another order: "
                        "give --columns or --head",
                        value[CLASS], value[BATCH]);
        if (value[BATCH] == 0)
            propose(found, (karat_box){value[X1], value[Y1], value[X2], value[Y2]}, value[SCORE],
                    (int)value[CLASS]);
    }
    return STATUS_OK;
}

const Form LIST_FORM = {setup, read_list};
