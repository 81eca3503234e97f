/* Sets a detector up: its head, its classes, its preprocessing and its thresholds. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "api/vision/detect/detector.h"

enum { USUAL_SIDE = 640 }; /* where sizes are open: what the YOLOs are trained at */

/* ---- The head */

/* With two classes, Ultralytics' RT-DETR has six columns both as a list and as a score for each
 * class. Only a list has whole numbers in the last. */
static Status gives_list(karat_vision *vision, bool *is_list)
{
    const Output *output = vision->outputs;
    *is_list = vision->output_count == 1 && output->shape.rank == 3 &&
               output->shape.dims[2] == LIST_NUMBERS;
    if (!*is_list || (vision->labels.count && vision->labels.count != 2))
        return STATUS_OK;
    TRY(pipeline_run_blank(vision));
    for (int64_t i = LIST_NUMBERS - 1; i < shape_count(&output->shape); i += LIST_NUMBERS)
        *is_list &= output->values[i] == floorf(output->values[i]);
    return STATUS_OK;
}

static Status choose_reader(karat_vision *vision, Settings settings, Detector *detector)
{
    Head head = detector->head;
    bool is_list = head == HEAD_NMS;
    if (head == HEAD_RTDETR)
        TRY(gives_list(vision, &is_list));
    if (is_list)
        detector->reader = &LIST_READER;
    else if (head == HEAD_YOLOV5 || head == HEAD_YOLOV5_SIGMOID)
        detector->reader = &MAPS_READER;
    else if (head == HEAD_DETR || head == HEAD_DEFORMABLE_DETR || head == HEAD_RTDETR)
        detector->reader = &QUERIES_READER;
    else
        detector->reader = &TABLE_READER;

    if (detector->reader != &MAPS_READER && setting_text(settings, "anchors"))
        return fail(STATUS_BAD_INPUT, "head %s takes no --anchors", HEAD_NAMES[head]);
    if (!is_list && setting_text(settings, "columns"))
        return fail(STATUS_BAD_INPUT, "head %s takes no --columns, which are for --head nms",
                    HEAD_NAMES[head]);
    return STATUS_OK;
}

static Status choose_head(karat_vision *vision, Settings settings, Detector *detector)
{
    int given = HEAD_UNKNOWN, units = UNITS_UNSAID;
    TRY(setting_choice(settings, "head", HEAD_NAMES, &given));
    TRY(recognise_extras(vision, settings, given, &detector->extras));
    detector->head = given;
    if (given == HEAD_UNKNOWN)
        TRY(recognise_head(vision, &detector->extras, &detector->head));
    TRY(choose_reader(vision, settings, detector));

    SUMMARISE(vision, "head %s", HEAD_NAMES[detector->head]);
    detector->units = UNITS_UNSAID;
    TRY(detector->reader->setup(vision, settings, detector));
    TRY(setting_choice(settings, "box-units", (const char *[]){"pixels", "fractions", NULL},
                       &units));
    if (units != UNITS_UNSAID)
        detector->units = units;
    TRY(announce_extras(vision, settings, &detector->extras));
    SUMMARISE(vision, "; ");
    return STATUS_OK;
}

/* ---- The classes */

static bool needs_nms(const Detector *detector)
{
    return detector->reader == &MAPS_READER || detector->reader == &TABLE_READER;
}

/* The YOLOs number COCO's classes from 0 to 79, while DETR and torchvision keep its ids. */
static Status name_classes(karat_vision *vision, const Detector *detector)
{
    Labels usual = COCO_LABELS;
    if (detector->class_count == COCO_IDS && !needs_nms(detector))
        TRY(labels_by_coco_id(&vision->pool, &usual));
    return detector->class_count ? pipeline_name_classes(vision, detector->class_count, &usual)
                                 : STATUS_OK;
}

static Status find_class(const Labels *labels, const char *name, size_t length, int *class_index)
{
    for (size_t i = 0; i < labels->count; i++)
        if (strlen(labels->names[i]) == length &&
            strncasecmp(labels->names[i], name, length) == 0) {
            *class_index = (int)i;
            return STATUS_OK;
        }
    char *end;
    long number = strtol(name, &end, 10);
    if (!length || end != name + length || number < 0 ||
        number >= (labels->count ? (long)labels->count : INT_MAX))
        return fail(STATUS_BAD_INPUT, "--classes: the model has no class \"%.*s\"", (int)length,
                    name);
    *class_index = (int)number;
    return STATUS_OK;
}

static Status choose_classes(karat_vision *vision, const char *list, Detector *detector)
{
    while (list) {
        list += strspn(list, " ");
        size_t length = strcspn(list, ",");
        TRY_ALLOCATE(detector->wanted, pool_grow(&vision->pool, detector->wanted,
                                                 detector->wanted_count, sizeof(int)));
        TRY(find_class(&vision->labels, list, length, &detector->wanted[detector->wanted_count++]));
        list = list[length] ? list + length + 1 : NULL;
    }
    return STATUS_OK;
}

/* ---- The thresholds */

typedef struct {
    double score, iou;
    int max_candidates, top_k, multi_label;
} Thresholds;

/* Those of the YOLOs' own scripts for looking at photos. */
static const Thresholds USUAL_THRESHOLDS = {
    .score = 0.25, .iou = 0.45, .max_candidates = INT_MAX, .top_k = 300};

/* Those with which each family measures its mAP. */
static void use_evaluation_thresholds(Head head, Preset preset, Thresholds *chosen)
{
    bool is_yolov8 = head == HEAD_YOLOV8 || head == HEAD_YOLOV8_OBB;
    chosen->score = 0.001;
    chosen->iou = is_yolov8 ? 0.7 : 0.65;
    if (is_yolov8 || head == HEAD_YOLOV5 || head == HEAD_YOLOV5_SIGMOID ||
        head == HEAD_YOLOV5_DECODED) {
        chosen->multi_label = true;
        chosen->max_candidates = preset == PRESET_KNERON ? 3000 : 30000;
    }
}

static void describe_thresholds(karat_vision *vision, const Thresholds *chosen)
{
    SUMMARISE(vision, "; --conf %g --iou %g --%s-label", chosen->score, chosen->iou,
              chosen->multi_label ? "multi" : "single");
    if (chosen->max_candidates != INT_MAX)
        SUMMARISE(vision, " --max-candidates %d", chosen->max_candidates);
    SUMMARISE(vision, " --top-k %d", chosen->top_k);
}

static Status choose_thresholds(karat_vision *vision, Settings settings, Detector *detector)
{
    Thresholds chosen = USUAL_THRESHOLDS;
    int agnostic = 0, evaluation = 0;
    TRY(setting_integer(settings, "agnostic", 0, 1, &agnostic));
    TRY(setting_integer(settings, "evaluation", 0, 1, &evaluation));
    chosen.multi_label = detector->multi_label;
    if (evaluation)
        use_evaluation_thresholds(detector->head, vision->recipe.preset, &chosen);
    if (!needs_nms(detector) && !agnostic)
        chosen.iou = 1;
    TRY(setting_real(settings, "conf", 0, 1, &chosen.score));
    TRY(setting_real(settings, "iou", 0, 1, &chosen.iou));
    TRY(setting_integer(settings, "multi-label", 0, 1, &chosen.multi_label));
    TRY(setting_integer(settings, "max-candidates", 1, INT_MAX, &chosen.max_candidates));
    TRY(setting_integer(settings, "top-k", 1, INT_MAX, &chosen.top_k));
    if (evaluation)
        describe_thresholds(vision, &chosen);

    detector->score_threshold = (float)chosen.score;
    detector->multi_label = chosen.multi_label;
    detector->suppression = (Suppression){.iou_threshold = (float)chosen.iou,
                                          .agnostic = agnostic,
                                          .rotated = detector->extras.kind == EXTRA_ANGLE,
                                          .max_candidates = chosen.max_candidates,
                                          .top_k = chosen.top_k};
    return STATUS_OK;
}

/* ---- All together */

static const char *advice_for(Head head, Preset preset)
{
    if (preset == PRESET_YOLOX)
        return "YOLOX checkpoints from before August 2021 need --preprocess yolox-legacy";
    if (preset == PRESET_KNERON)
        return "unless this model is Kneron's, it may need --preprocess yolov5";
    return head == HEAD_YOLOV5_SIGMOID ? "if this model is Kneron's, it needs --preprocess kneron"
                                       : NULL;
}

Status detect_setup(karat_vision *vision, Settings settings)
{
    Detector *detector;
    TRY_ALLOCATE(detector, pool_allocate(&vision->pool, 1, sizeof *detector));
    vision->state = detector;
    TRY(pipeline_connect(vision, settings, (Size){USUAL_SIDE, USUAL_SIDE}));
    TRY(pipeline_learn_shapes(vision, MAX_RANK));
    TRY(labels_from_metadata(&vision->pool, vision->model, &vision->labels));
    TRY(labels_from_settings(&vision->pool, settings, &vision->labels));
    TRY(choose_head(vision, settings, detector));
    TRY(name_classes(vision, detector));
    TRY(choose_classes(vision, setting_text(settings, "classes"), detector));

    Preset preset;
    TRY(usual_preset(vision, settings, detector, &preset));
    TRY(choose_recipe(&vision->format, settings, preset, &vision->recipe));
    describe_recipe(&vision->format, &vision->recipe, vision->summary, sizeof vision->summary);
    if (!setting_text(settings, "preprocess"))
        vision->advice = advice_for(detector->head, vision->recipe.preset);
    return choose_thresholds(vision, settings, detector);
}
