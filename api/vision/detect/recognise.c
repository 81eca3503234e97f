/* Tells the head from the outputs' shapes and the graph's last operators. */
#include "api/vision/detect/detector.h"
#include "api/vision/graph_hints.h"

enum { YOLOV5_ANCHORS = 3, YOLOV8_DISTANCE_BINS = 64 };

const char *const HEAD_NAMES[] = {
    "yolov5", "yolov5-sigmoid", "yolov5-decoded", "yolox", "yolox-decoded", "yolov8", "nms", NULL};

OutputsText outputs_text(const karat_vision *vision)
{
    OutputsText list = {""};
    for (size_t i = 0; i < vision->output_count; i++)
        append_to_line(list.text, sizeof list.text, "%s\"%s\" %s", i ? ", " : "",
                       vision->outputs[i].name, shape_text(&vision->outputs[i].shape).text);
    return list;
}

static Status ambiguous(const karat_vision *vision, Head one, Head other)
{
    return fail(STATUS_BAD_INPUT,
                "the head is ambiguous (%s): settle it with --head %s or --head %s",
                outputs_text(vision).text, HEAD_NAMES[one], HEAD_NAMES[other]);
}

/* A list of final boxes has 6 or 7 columns, or fewer and other outputs beside it. */
static bool has_list(const karat_vision *vision)
{
    for (size_t i = 0; i < vision->output_count; i++) {
        const Shape *shape = &vision->outputs[i].shape;
        int64_t columns = shape->rank == 2 || shape->rank == 3 ? shape->dims[shape->rank - 1] : 0;
        if (columns == 6 || columns == 7 ||
            ((columns == 4 || columns == 5) && vision->output_count > 1))
            return true;
    }
    return false;
}

/* `classes` is the number of names at hand, or else COCO's: only a hint. */
static Status recognise_table(const karat_vision *vision, const Output *output, const Table *table,
                              int64_t classes, Head *head)
{
    Size input = vision->format.size;
    bool row_per_cell = pyramid_with_cells(input, table->rows).count;
    bool row_per_anchor = table->rows % YOLOV5_ANCHORS == 0 &&
                          pyramid_with_cells(input, table->rows / YOLOV5_ANCHORS).count;
    bool fits_objectness = table->columns == FIRST_CLASS + classes;
    bool fits_without = table->columns == FIRST_CLASS - 1 + classes;

    if (table->column_step > 1) { /* transposed */
        if (fits_objectness)
            return ambiguous(vision, HEAD_YOLOV8, row_per_cell ? HEAD_YOLOX : HEAD_YOLOV5_DECODED);
        *head = HEAD_YOLOV8;
    } else if (!row_per_cell && !row_per_anchor && has_list(vision)) {
        *head = HEAD_NMS;
    } else if (row_per_cell && tail_has(vision->model, output->name, "Exp")) {
        *head = HEAD_YOLOX_DECODED;
    } else if (row_per_cell && !fits_without && !tail_has(vision->model, output->name, "Sub")) {
        *head = HEAD_YOLOX; /* no Sub, which would turn distances into corners */
    } else if (row_per_anchor || fits_objectness) {
        *head = HEAD_YOLOV5_DECODED;
    } else if (row_per_cell && fits_without && tail_has(vision->model, output->name, "Sub")) {
        *head = HEAD_YOLOV8;
    } else {
        return ambiguous(vision, row_per_cell && fits_without ? HEAD_YOLOX : HEAD_YOLOV5_DECODED,
                         HEAD_YOLOV8);
    }
    return STATUS_OK;
}

static bool has_yolov5_maps(const karat_vision *vision, int64_t classes)
{
    for (size_t i = 0; i < vision->output_count; i++) {
        const Shape *shape = &vision->outputs[i].shape;
        bool undecoded_yolov8 = shape->rank == 4 &&
                                shape->dims[1] == YOLOV8_DISTANCE_BINS + classes &&
                                shape->dims[1] != YOLOV5_ANCHORS * (FIRST_CLASS + classes);
        if ((shape->rank != 4 && shape->rank != 5) || undecoded_yolov8)
            return false;
    }
    return vision->output_count > 1;
}

Status recognise_head(const karat_vision *vision, size_t named_classes, Head *head)
{
    if (declares_task(vision->model, "obb"))
        return fail(STATUS_UNSUPPORTED, "this model gives rotated boxes (OBB), and Karat decodes "
                                        "only upright ones: `karat run` gives its raw output");
    int64_t classes = (int64_t)(named_classes ? named_classes : COCO_LABELS.count);
    bool selects_boxes = tail_has(vision->model, vision->outputs->name, "NonMaxSuppression") ||
                         tail_has(vision->model, vision->outputs->name, "TopK");
    Table table;
    const Output *output = find_table(vision, &table);
    if (output && !selects_boxes)
        return recognise_table(vision, output, &table, classes, head);
    if (has_list(vision) || (output && selects_boxes))
        *head = HEAD_NMS;
    else if (has_yolov5_maps(vision, classes))
        *head = tail_has(vision->model, vision->outputs->name, "Sigmoid") ? HEAD_YOLOV5_SIGMOID
                                                                          : HEAD_YOLOV5;
    else
        return fail(
            STATUS_BAD_INPUT,
            "the outputs (%s) are no detection head that Karat knows; if this is a YOLO, name "
            "its head with --head, and its output with --tensor",
            outputs_text(vision).text);
    return STATUS_OK;
}

/* The graph does not show the preprocessing, but its first layer may give away the exporter. Both
 * YOLOX and Kneron start by folding pixels into channels, with Slice and with Pad. */
Preset usual_preset(const karat_vision *vision, Head head)
{
    const karat_model *model = vision->model;
    if (head == HEAD_YOLOX || head == HEAD_YOLOX_DECODED)
        return PRESET_YOLOX;
    if (is_read_by(model, vision->input_name, "Slice") && graph_has(model, "Exp"))
        return PRESET_YOLOX;
    if (head == HEAD_YOLOV5_SIGMOID && is_read_by(model, vision->input_name, "Pad"))
        return PRESET_KNERON;
    return PRESET_YOLOV5;
}
