/* Heads that come as one tensor, batch x predictions x numbers or its transpose. */
#include <limits.h>

#include "api/vision/detect/detector.h"

enum {
    MOST_LIST_COLUMNS = 7,
    FARTHEST_CENTRE = 15 /* in cells from its own: far more than YOLOX is trained to predict */
};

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

/* The predictions run along the axis that has a pyramid's cells, or else along the longer one. */
static bool is_transposed(Size input, int64_t first, int64_t second)
{
    if (second <= MOST_LIST_COLUMNS)
        return false;
    bool first_has_cells = pyramid_with_cells(input, first).count ||
                           (first % 3 == 0 && pyramid_with_cells(input, first / 3).count);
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
        *table = is_transposed(vision->format.size, dims[1], dims[2])
                     ? (Table){output->values, dims[2], dims[1], 1, dims[2]}
                     : (Table){output->values, dims[1], dims[2], dims[2], 1};
        return output;
    }
    return NULL;
}

static int first_class(Head head)
{
    return head == HEAD_YOLOV8 ? FIRST_CLASS - 1 : FIRST_CLASS;
}

static Status get_table(const karat_vision *vision, Head head, int class_count, Table *table)
{
    if (!find_table(vision, table) || table->columns < first_class(head) + class_count)
        return WRONG_OUTPUTS(vision, head, "a tensor of batch x predictions x (box and scores)");
    if (head == HEAD_YOLOX && !pyramid_with_cells(vision->format.size, table->rows).count)
        return WRONG_OUTPUTS(vision, head, "a prediction for each cell at strides 8, 16 and 32");
    return STATUS_OK;
}

/* Pose models follow their one class with keypoints. Segmentation models follow the classes with a
 * weight for each prototype mask, and give those masks as a second output. */
static int count_classes(const karat_vision *vision, int after_box)
{
    const Shape *masks = &vision->outputs[vision->output_count - 1].shape;
    if (vision->output_count == 2 && masks->rank == 4 && masks->dims[1] < after_box)
        return after_box - (int)masks->dims[1];
    if (karat_model_metadata(vision->model, "kpt_shape") &&
        vision->labels.count < (size_t)after_box)
        return (int)max_int((int64_t)vision->labels.count, 1);
    return after_box;
}

static Status setup(karat_vision *vision, Settings settings, Head head, void **layout,
                    int *class_count)
{
    (void)settings;
    *layout = NULL;
    Table table;
    TRY(get_table(vision, head, 1, &table));
    *class_count = count_classes(vision, (int)table.columns - first_class(head));
    return pipeline_keep_output(vision, find_table(vision, &table) - vision->outputs);
}

static Status read_yolox(Table table, Size input, Candidates *found)
{
    /* The last cell lies farthest from the corner, so that a centre in pixels shows most there. */
    int64_t last = table.rows - 1;
    if (at(&table, last, CENTRE_X) > FARTHEST_CENTRE &&
        at(&table, last, CENTRE_Y) > FARTHEST_CENTRE)
        return fail(STATUS_BAD_INPUT, "the boxes are in pixels already: try --head %s",
                    HEAD_NAMES[HEAD_YOLOX_DECODED]);

    Pyramid pyramid = pyramid_with_cells(input, table.rows);
    for (int level = 0; level < pyramid.count; level++) {
        Grid grid = grid_over(input, pyramid.first_stride << level);
        table.rows = grid.width * grid.height;
        decode_yolox(&table, grid, found);
        table.values += table.rows * table.row_step;
    }
    return STATUS_OK;
}

static Status read_table(karat_vision *vision, Head head, const void *layout, Candidates *found)
{
    (void)layout;
    Table table;
    TRY(get_table(vision, head, found->class_count, &table));
    TRY(make_room(vision, table.rows, found));
    if (head == HEAD_YOLOX)
        return read_yolox(table, vision->format.size, found);
    if (head == HEAD_YOLOV8)
        decode_yolov8(&table, found);
    else
        read_decoded(&table, found);
    return STATUS_OK;
}

const Form TABLE_FORM = {setup, read_table};
