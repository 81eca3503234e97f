/* Heads that come as one tensor, batch x predictions x numbers or its transpose. */
#include <limits.h>

#include "api/vision/detect/detector.h"

enum {
    MOST_LIST_COLUMNS = 7, /* see list.c */
    FARTHEST_CENTRE = 15   /* in cells from its own: far more than YOLOX is trained to predict */
};

/* P3 to P5, P6 or P7; P2 to P5; and the two grids of the tiny YOLOs. */
static const Pyramid USUAL_PYRAMIDS[] = {{8, 3}, {8, 4}, {8, 5}, {4, 4}, {16, 2}};

Pyramid pyramid_with_cells(Size input, int64_t cells)
{
    for (size_t i = 0; i < sizeof USUAL_PYRAMIDS / sizeof *USUAL_PYRAMIDS; i++) {
        int64_t total = 0;
        for (int level = 0; level < USUAL_PYRAMIDS[i].count; level++) {
            Grid grid = grid_over(input, USUAL_PYRAMIDS[i].first_stride << level);
            total += grid.width * grid.height;
        }
        if (total == cells)
            return USUAL_PYRAMIDS[i];
    }
    return (Pyramid){0};
}

bool fills_grids(Size input, int64_t predictions)
{
    return pyramid_with_cells(input, predictions).count ||
           (predictions % YOLOV5_ANCHORS == 0 &&
            pyramid_with_cells(input, predictions / YOLOV5_ANCHORS).count);
}

/* The predictions run along the axis that has a pyramid's cells, or else along the longer one. */
static bool is_transposed(Size input, int64_t first, int64_t second)
{
    if (second <= MOST_LIST_COLUMNS)
        return false;
    bool first_has_cells = fills_grids(input, first);
    bool second_has_cells = pyramid_with_cells(input, second).count;
    return first_has_cells != second_has_cells ? second_has_cells : first < second;
}

const Output *find_table(const karat_vision *vision, Table *table)
{
    for (const Output *output = vision->outputs; output < vision->outputs + vision->output_count;
         output++) {
        const int64_t *dims = output->shape.dims;
        if (output->shape.rank != 3 || dims[0] < 1 || dims[1] < FIRST_CLASS ||
            dims[2] < FIRST_CLASS || dims[1] > INT_MAX || dims[2] > INT_MAX)
            continue;
        *table = (Table){.values = output->values,
                         .rows = dims[1],
                         .columns = dims[2],
                         .row_step = dims[2],
                         .column_step = 1};
        if (is_transposed(vision->format.size, dims[1], dims[2]))
            *table = (Table){.values = output->values,
                             .rows = dims[2],
                             .columns = dims[1],
                             .row_step = 1,
                             .column_step = dims[2]};
        return output;
    }
    return NULL;
}

static bool is_yolov8(Head head)
{
    return head == HEAD_YOLOV8 || head == HEAD_YOLOV8_OBB;
}

/* The columns that are not classes. */
static int other_columns(const Detector *detector)
{
    return (is_yolov8(detector->head) ? BOX_NUMBERS : FIRST_CLASS) + detector->extras.count;
}

static Status get_table(const karat_vision *vision, const Detector *detector, Table *table)
{
    Head head = detector->head;
    if (!find_table(vision, table) || table->columns <= other_columns(detector) ||
        (detector->class_count &&
         table->columns != other_columns(detector) + detector->class_count))
        return WRONG_OUTPUTS(vision, head, "a tensor of batch x predictions x (box and scores)");
    if (head == HEAD_YOLOX && !pyramid_with_cells(vision->format.size, table->rows).count)
        return WRONG_OUTPUTS(vision, head, "a prediction for each cell at strides 8, 16 and 32");
    return STATUS_OK;
}

static Status setup(karat_vision *vision, Settings settings, Detector *detector)
{
    (void)settings;
    Table table;
    if (detector->head == HEAD_YOLOX) /* its extras are as undecoded as its boxes: skip them */
        detector->extras = (Extras){.kind = EXTRA_NONE, .count = detector->extras.count};
    TRY(get_table(vision, detector, &table));
    detector->class_count = (int)table.columns - other_columns(detector);
    detector->on_grid = fills_grids(vision->format.size, table.rows);
    TRY(pipeline_keep_outputs(vision, find_table(vision, &table), detector->extras.masks));
    if (detector->extras.masks)
        detector->extras.masks = &vision->outputs[1];
    return STATUS_OK;
}

/* Each family's formula takes the table as its exports store it. Others get a transposed copy. */
static Status store_as(Pool *pool, bool by_columns, Table *table)
{
    if (by_columns == (table->column_step > 1))
        return STATUS_OK;
    Table copy = *table;
    copy.row_step = by_columns ? 1 : table->columns;
    copy.column_step = by_columns ? table->rows : 1;
    float *values;
    TRY_ALLOCATE(values, pool_allocate(pool, table->rows * table->columns, sizeof *values));
    for (int64_t row = 0; row < table->rows; row++)
        for (int64_t column = 0; column < table->columns; column++)
            values[row * copy.row_step + column * copy.column_step] = at(table, row, column);
    copy.values = values;
    *table = copy;
    return STATUS_OK;
}

static Status read_yolox(const Table *table, Size input, int classes, Candidates *found)
{
    /* The last cell lies farthest from the corner, so that a centre in pixels shows most there. */
    int64_t last = table->rows - 1;
    if (at(table, last, CENTRE_X) > FARTHEST_CENTRE && at(table, last, CENTRE_Y) > FARTHEST_CENTRE)
        return fail(STATUS_BAD_INPUT, "the boxes are in pixels already: try --head %s",
                    HEAD_NAMES[HEAD_YOLOX_DECODED]);

    Pyramid pyramid = pyramid_with_cells(input, table->rows);
    const float *map = table->values;
    for (int level = 0; level < pyramid.count; level++) {
        Grid grid = grid_over(input, pyramid.first_stride << level);
        decode_yolox(map, grid, (int)table->columns, classes, found);
        map += grid.height * grid.width * table->columns;
    }
    return STATUS_OK;
}

static Status read_table(karat_vision *vision, Detector *detector, Candidates *found)
{
    Table table;
    TRY(get_table(vision, detector, &table));
    TRY(store_as(&vision->results, is_yolov8(detector->head), &table));
    if (detector->head == HEAD_YOLOX)
        return read_yolox(&table, vision->format.size, detector->class_count, found);
    if (is_yolov8(detector->head))
        decode_yolov8(table.values, table.rows, detector->class_count, found);
    else
        read_decoded(table.values, table.rows, (int)table.columns, detector->class_count, found);

    Extras *extras = &detector->extras;
    if (extras->count == 0)
        return STATUS_OK;
    extras->table = table;
    extras->table.values += (table.columns - extras->count) * table.column_step;
    extras->table.columns = extras->count;
    for (size_t i = 0; extras->kind == EXTRA_ANGLE && i < found->count; i++)
        found->items[i].angle = at(&extras->table, found->items[i].row, 0);
    return STATUS_OK;
}

const Reader TABLE_READER = {setup, read_table};
