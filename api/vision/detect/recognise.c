/* Tells the head from the metadata, the outputs' shapes and the graph's operators. */
#include <string.h>

#include "api/vision/detect/detector.h"
#include "api/vision/graph_hints.h"

enum {
    YOLOV8_DISTANCE_BINS = 64, /* 16 for each side of a box */
    MOST_QUERIES = 1000        /* DINO has 900; heads with anchors have several thousand rows */
};

const char *const HEAD_NAMES[] = {
    [HEAD_YOLOV5] = "yolov5",
    [HEAD_YOLOV5_SIGMOID] = "yolov5-sigmoid",
    [HEAD_YOLOV5_DECODED] = "yolov5-decoded",
    [HEAD_YOLOX] = "yolox",
    [HEAD_YOLOX_DECODED] = "yolox-decoded",
    [HEAD_YOLOV8] = "yolov8",
    [HEAD_YOLOV8_OBB] = "yolov8-obb",
    [HEAD_DETR] = "detr",
    [HEAD_DEFORMABLE_DETR] = "deformable-detr",
    [HEAD_RTDETR] = "rtdetr",
    [HEAD_NMS] = "nms",
    [HEAD_UNKNOWN] = NULL,
};

OutputsText outputs_text(const karat_vision *vision)
{
    OutputsText list = {""};
    for (size_t i = 0; i < vision->output_count; i++)
        append_to_line(list.text, sizeof list.text, "%s\"%s\" %s", i ? ", " : "",
                       vision->outputs[i].name, shape_text(&vision->outputs[i].shape).text);
    return list;
}

static Status ambiguous(const karat_vision *vision, Head one, Head other, const char *more)
{
    return fail(STATUS_BAD_INPUT,
                "the head is ambiguous (%s): settle it with --head %s or --head %s%s",
                outputs_text(vision).text, HEAD_NAMES[one], HEAD_NAMES[other], more);
}

static Status unknown_head(const karat_vision *vision)
{
    return fail(STATUS_BAD_INPUT,
                "the outputs (%s) are no detection head that Karat knows; if one of them holds "
                "both boxes and scores, name it with --tensor, and its head with --head",
                outputs_text(vision).text);
}

/* ---- Heads with queries */

/* Ultralytics names the head's class. Its older releases name only the model, in a description. */
bool declares_rtdetr(const karat_vision *vision)
{
    const char *head = karat_model_metadata(vision->model, "head");
    const char *about = karat_model_metadata(vision->model, "description");
    if (head)
        return strcmp(head, "RTDETRDecoder") == 0;
    return declares_task(vision->model, "detect") && about &&
           (strcasestr(about, "rtdetr") || strcasestr(about, "rt-detr"));
}

/* RT-DETR and D-FINE have a convolutional backbone. Their kin that take ImageNet's values have a
 * transformer for a backbone, or GroupNorm after it. */
static bool is_built_like_rtdetr(const karat_model *model)
{
    return graph_has(model, "MaxPool") && !graph_has(model, "InstanceNormalization") &&
           !graph_has(model, "GroupNormalization");
}

static Status recognise_queries(const karat_vision *vision, const Output *scores,
                                const Output *boxes, Head *head)
{
    const karat_model *model = vision->model;
    bool named = strcasestr(scores->name, "logit") || strcmp(scores->name, "labels") == 0;
    if (scores->shape.dims[1] > MOST_QUERIES || !(named || tail_has(model, boxes->name, "Sigmoid")))
        return unknown_head(vision);

    size_t columns = scores->shape.dims[2], names = vision->labels.count;
    bool has_no_object = columns == (names ? names : COCO_IDS) + 1;
    if (graph_has(model, "GridSample") || graph_has(model, "TopK")) {
        /* Deformable attention and the choice of queries came after the softmax was given up. */
        *head = is_built_like_rtdetr(model) ? HEAD_RTDETR : HEAD_DEFORMABLE_DETR;
    } else if (has_no_object) {
        *head = HEAD_DETR;
    } else if (graph_has(model, "Softmax") && tail_has(model, boxes->name, "Sigmoid")) {
        /* So did boxes that are offsets from a reference point, as in Conditional DETR. */
        bool has_reference = tail_has(model, boxes->name, "ScatterND") ||
                             tail_has(model, boxes->name, "Log") ||
                             tail_has(model, boxes->name, "Slice");
        *head = has_reference ? HEAD_DEFORMABLE_DETR : HEAD_DETR;
    } else if (columns == COCO_IDS || columns == COCO_LABELS.count) {
        *head = columns == COCO_IDS ? HEAD_DEFORMABLE_DETR : HEAD_RTDETR;
    } else {
        return ambiguous(vision, HEAD_RTDETR, HEAD_DEFORMABLE_DETR,
                         ", or with --head detr if the last class is \"no object\"");
    }
    return STATUS_OK;
}

/* ---- Heads with grids, and lists */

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
                              int64_t classes, const Extras *extras, Head *head)
{
    Size input = vision->format.size;
    bool row_per_cell = pyramid_with_cells(input, table->rows).count;
    bool row_per_anchor = !row_per_cell && fills_grids(input, table->rows);
    bool fits_objectness = table->columns == FIRST_CLASS + classes + extras->count;
    bool fits_without = table->columns == BOX_NUMBERS + classes + extras->count;
    const char *or_rtdetr = row_per_cell ? "" : ", or with --head rtdetr for an RT-DETR";

    if (table->column_step > 1) { /* transposed */
        if (fits_objectness)
            return ambiguous(vision, HEAD_YOLOV8, row_per_cell ? HEAD_YOLOX : HEAD_YOLOV5_DECODED,
                             ", or with --head yolov8-obb if its boxes are oriented");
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
                         HEAD_YOLOV8, or_rtdetr);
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

bool declares_ultralytics(const karat_model *model)
{
    const char *head = karat_model_metadata(model, "head");
    const char *author = karat_model_metadata(model, "author");
    return karat_model_metadata(model, "task") &&
           (head || (author && strcmp(author, "Ultralytics") == 0));
}

/* Whether the rows of this output are final boxes, followed by the extras. */
static bool is_list(const karat_vision *vision, const Output *output, const Extras *extras)
{
    const char *end_to_end = karat_model_metadata(vision->model, "end2end");
    const int64_t *dims = output->shape.dims;
    if (output->shape.rank != 3 || dims[2] != LIST_NUMBERS + extras->count)
        return false;
    if (end_to_end && strcmp(end_to_end, "True") == 0)
        return true;
    Size input = vision->format.size;
    return !fills_grids(input, dims[1]) && !pyramid_with_cells(input, dims[2]).count;
}

Status recognise_head(const karat_vision *vision, const Extras *extras, Head *head)
{
    const karat_model *model = vision->model;
    const Output *first = vision->outputs, *scores, *boxes;
    int64_t classes = (int64_t)(vision->labels.count ? vision->labels.count : COCO_LABELS.count);
    bool has_nms = tail_has(model, first->name, "NonMaxSuppression");
    bool selects_boxes = has_nms || tail_has(model, first->name, "TopK");
    if (!has_nms && find_scores_and_boxes(vision, &scores, &boxes))
        return recognise_queries(vision, scores, boxes, head);

    Table table;
    const Output *output = find_table(vision, &table);
    bool scores_queries = output && table.column_step == 1 && table.columns > LIST_NUMBERS + 1 &&
                          !has_nms && extras->kind == EXTRA_NONE &&
                          graph_has(model, "GridSample") &&
                          !fills_grids(vision->format.size, table.rows);
    if (declares_rtdetr(vision) || scores_queries)
        *head = HEAD_RTDETR;
    else if (is_list(vision, first, extras) || (output && selects_boxes))
        *head = HEAD_NMS;
    else if (output && extras->kind == EXTRA_ANGLE)
        *head = HEAD_YOLOV8_OBB;
    else if (output && (declares_ultralytics(model) || extras->kind == EXTRA_KEYPOINTS))
        *head = HEAD_YOLOV8;
    else if (output)
        return recognise_table(vision, output, &table, classes, extras, head);
    else if (has_yolov5_maps(vision, classes))
        *head = tail_has(model, first->name, "Sigmoid") ? HEAD_YOLOV5_SIGMOID : HEAD_YOLOV5;
    else
        *head = has_list(vision) ? HEAD_NMS : HEAD_UNKNOWN;
    return *head == HEAD_UNKNOWN ? unknown_head(vision) : STATUS_OK;
}

/* ---- Preprocessing */

static Status preset_for_list(const karat_vision *vision, Settings settings,
                              const Detector *detector, Preset *preset)
{
    const karat_model *model = vision->model;
    bool said = setting_text(settings, "preprocess") || setting_text(settings, "mean") ||
                setting_text(settings, "std") || setting_text(settings, "divisor") ||
                !karat_type_is_float(vision->format.type);
    /* torchvision's models normalise and resize the photo themselves. */
    bool normalises = stem_has(model, "Sub");
    bool is_torchvision =
        detector->extras.kind == EXTRA_OWN_MASK ||
        (normalises && stem_has(model, "Resize") && vision->outputs->shape.rank == 2);
    /* SSD alone among them is trained on stretched photos, and scores by a softmax in one stage. */
    bool is_two_stage = graph_has(model, "RoiAlign");
    bool is_ssd = normalises && !is_two_stage && graph_has(model, "Softmax");
    if (!said && is_two_stage && !normalises)
        return fail(STATUS_BAD_INPUT,
                    "this two-stage detector does not show how its photos are prepared: give the "
                    "values that it was trained with, by --preprocess, or --mean, --std and "
                    "--channels");
    if (has_input(model, "orig_target_sizes"))
        *preset =
            is_built_like_rtdetr(model) || !graph_has(model, "Conv") ? PRESET_RTDETR : PRESET_DETR;
    else if (detector->units == UNITS_FRACTIONS && graph_has(model, "GridSample"))
        *preset = PRESET_UNIT;
    else if (is_torchvision && (vision->format.is_open || is_ssd))
        *preset = PRESET_TORCHVISION;
    return STATUS_OK;
}

/* The graph does not show the preprocessing, but its first layer may give away the exporter. Both
 * YOLOX and Kneron start by folding pixels into channels, with Slice and with Pad. */
Status usual_preset(const karat_vision *vision, Settings settings, const Detector *detector,
                    Preset *preset)
{
    const karat_model *model = vision->model;
    Head head = detector->head;
    *preset = PRESET_YOLOV5;
    if (head == HEAD_DETR || head == HEAD_DEFORMABLE_DETR)
        *preset = PRESET_DETR;
    else if (head == HEAD_RTDETR || declares_rtdetr(vision)) /* Ultralytics' has one output */
        *preset = vision->output_count == 1 ? PRESET_UNIT : PRESET_RTDETR;
    else if (head == HEAD_YOLOX || head == HEAD_YOLOX_DECODED ||
             (is_read_by(model, vision->input_name, "Slice") && graph_has(model, "Exp") &&
              !graph_has(model, "RoiAlign")))
        *preset = PRESET_YOLOX;
    else if (head == HEAD_YOLOV5_SIGMOID && is_read_by(model, vision->input_name, "Pad"))
        *preset = PRESET_KNERON;
    else if (head == HEAD_NMS)
        return preset_for_list(vision, settings, detector, preset);
    return STATUS_OK;
}
