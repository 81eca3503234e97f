/* Detection: letterbox, run, decode the head, suppress duplicates, and map back to the photo. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/vision/detect/detector.h"

/* Rounding and quantisation can take a probability a little past 1. */
#define LARGEST_PROBABILITY 1.05F

typedef enum { UNITS_UNSAID = -1, UNITS_PIXELS, UNITS_FRACTIONS } Units;

typedef struct {
    Head head;
    const Form *form;
    void *layout;
    int class_count; /* 0 if unknown */
    Units units;
    float least_score;
    Suppression suppression;
    int *wanted; /* the classes to keep; all, if there are none */
    size_t wanted_count;
} Detector;

/* ---- Setting up */

static Status choose_head(karat_vision *vision, Settings settings, Detector *detector)
{
    int given = HEAD_UNKNOWN;
    TRY(setting_choice(settings, "head", HEAD_NAMES, &given));
    detector->head = given;
    if (given == HEAD_UNKNOWN)
        TRY(recognise_head(vision, vision->labels.count, &detector->head));

    Head head = detector->head;
    bool has_maps = head == HEAD_YOLOV5 || head == HEAD_YOLOV5_SIGMOID;
    detector->form = has_maps ? &MAPS_FORM : head == HEAD_NMS ? &LIST_FORM : &TABLE_FORM;
    if (!has_maps && setting_text(settings, "anchors"))
        return fail(STATUS_BAD_INPUT, "head %s takes no --anchors", HEAD_NAMES[head]);
    if (head != HEAD_NMS && setting_text(settings, "columns"))
        return fail(STATUS_BAD_INPUT, "head %s takes no --columns", HEAD_NAMES[head]);

    SUMMARISE(vision, "head %s", HEAD_NAMES[head]);
    TRY(detector->form->setup(vision, settings, head, &detector->layout, &detector->class_count));
    SUMMARISE(vision, "; ");
    return STATUS_OK;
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

static Status choose_thresholds(Settings settings, Detector *detector)
{
    double least_score = 0.25, most_overlap = 0.45;
    int agnostic = 0, top_k = 300, units = UNITS_UNSAID;
    TRY(setting_integer(settings, "agnostic", 0, 1, &agnostic));
    if (detector->head == HEAD_NMS && !agnostic)
        most_overlap = 1; /* the model has done it */
    TRY(setting_real(settings, "conf", 0, 1, &least_score));
    TRY(setting_real(settings, "iou", 0, 1, &most_overlap));
    TRY(setting_integer(settings, "top-k", 1, INT_MAX, &top_k));
    TRY(setting_choice(settings, "box-units", (const char *[]){"pixels", "fractions", NULL},
                       &units));
    detector->least_score = (float)least_score;
    detector->suppression = (Suppression){(float)most_overlap, agnostic, top_k};
    detector->units = units;
    return STATUS_OK;
}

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
    TRY(pipeline_connect(vision, settings, (Size){640, 640}));
    TRY(pipeline_learn_shapes(vision, MAX_RANK));
    TRY(labels_from_metadata(&vision->pool, vision->model, &vision->labels));
    TRY(labels_from_settings(&vision->pool, settings, &vision->labels));
    TRY(choose_head(vision, settings, detector));
    if (detector->class_count)
        TRY(pipeline_name_classes(vision, detector->class_count, &COCO_LABELS));
    TRY(choose_classes(vision, setting_text(settings, "classes"), detector));
    TRY(choose_thresholds(settings, detector));

    TRY(choose_recipe(&vision->format, settings, usual_preset(vision, detector->head),
                      &vision->recipe));
    describe_recipe(&vision->format, &vision->recipe, vision->summary, sizeof vision->summary);
    if (!setting_text(settings, "preprocess"))
        vision->advice = advice_for(detector->head, vision->recipe.preset);
    return STATUS_OK;
}

/* ---- A photo */

Status make_room(karat_vision *vision, int64_t rows, Candidates *found)
{
    if (rows > INT_MAX)
        return fail(STATUS_LIMIT, "the model makes %lld predictions", (long long)rows);
    TRY_ALLOCATE(found->items, pool_allocate(&vision->results, rows, sizeof *found->items));
    return STATUS_OK;
}

/* A head that was mistaken for another gives nonsense: say so instead of drawing it. */
static Status check_candidates(const Detector *detector, const Candidates *found)
{
    bool all_in_corner = found->count > 0;
    for (const Candidate *each = found->items; each < found->items + found->count; each++) {
        if (each->score > LARGEST_PROBABILITY)
            return fail(STATUS_BAD_INPUT,
                        "read as head %s, a box scores %g, which is no probability: give %s",
                        HEAD_NAMES[detector->head], each->score,
                        detector->head == HEAD_NMS ? "--columns" : "another --head");
        if (detector->class_count && each->class_index >= detector->class_count)
            return fail(STATUS_BAD_INPUT,
                        "a box has class %d, but there are only %d names: give --labels",
                        each->class_index, detector->class_count);
        all_in_corner &= each->box.right < 2 && each->box.bottom < 2;
    }
    if (all_in_corner && detector->units == UNITS_UNSAID)
        return fail(STATUS_BAD_INPUT, "every box lies within 2 pixels of the corner: if they are "
                                      "fractions of the input, give --box-units fractions");
    return STATUS_OK;
}

static bool is_wanted(const Detector *detector, const Candidate *candidate)
{
    bool wanted = detector->wanted_count == 0;
    for (size_t i = 0; i < detector->wanted_count; i++)
        wanted |= detector->wanted[i] == candidate->class_index;
    karat_box box = candidate->box;
    return wanted && box.left <= box.right && box.top <= box.bottom &&
           isfinite((box.right - box.left) * (box.bottom - box.top));
}

static void keep_wanted(const Detector *detector, Size input, Candidates *found)
{
    bool fractions = detector->units == UNITS_FRACTIONS;
    float across = fractions ? (float)input.width : 1, down = fractions ? (float)input.height : 1;
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        Candidate each = found->items[i];
        each.box = (karat_box){each.box.left * across, each.box.top * down, each.box.right * across,
                               each.box.bottom * down};
        if (is_wanted(detector, &each))
            found->items[kept++] = each;
    }
    found->count = kept;
}

static Status add_finding(karat_vision *vision, const Candidate *candidate, karat_box box)
{
    const char *label = karat_vision_label(vision, candidate->class_index);
    if (!label) {
        char number[16];
        int length = snprintf(number, sizeof number, "%d", candidate->class_index);
        TRY_ALLOCATE(label, pool_string(&vision->results, number, length));
    }
    vision->findings[vision->finding_count++] =
        (karat_finding){candidate->class_index, candidate->score, label, box};
    return STATUS_OK;
}

static Status detect(karat_vision *vision, const karat_image *photo)
{
    Placement placement;
    TRY(pipeline_begin(vision, KARAT_DETECT, photo));
    TRY(pipeline_run_photo(vision, photo, &placement));

    const Detector *detector = vision->state;
    Candidates found = {.class_count = detector->class_count, .least_score = detector->least_score};
    TRY(detector->form->read(vision, detector->head, detector->layout, &found));
    TRY(check_candidates(detector, &found));
    keep_wanted(detector, vision->format.size, &found);
    TRY(suppress_duplicates(&vision->results, detector->suppression, &found));

    TRY_ALLOCATE(vision->findings,
                 pool_allocate(&vision->results, found.count, sizeof(karat_finding)));
    for (const Candidate *each = found.items; each < found.items + found.count; each++) {
        karat_box box = box_to_photo(&placement, image_size(photo), each->box);
        if (box.left < box.right && box.top < box.bottom) /* else it lay in the padding */
            TRY(add_finding(vision, each, box));
    }
    return STATUS_OK;
}

karat_status karat_detect(karat_vision *vision, const karat_image *image, size_t *count)
{
    Status status = detect(vision, image);
    *count = status == STATUS_OK ? vision->finding_count : 0;
    return (karat_status)status;
}
