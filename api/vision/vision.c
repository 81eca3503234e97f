/* The life of a karat_vision, and the getters that all tasks share. */
#include "api/vision/pipeline.h"

const char *const DETECT_SETTINGS[] = {
    "tensor",         "head",   "anchors",  "columns",    "box-units", "keypoint-shape",
    "skeleton",       "labels", "classes",  "evaluation", "conf",      "multi-label",
    "max-candidates", "iou",    "agnostic", "top-k",      NULL};

static const struct {
    Status (*setup)(karat_vision *vision, Settings settings);
    const char *const *settings; /* beyond those of preprocessing */
} TASKS[] = {
    [KARAT_DETECT] = {detect_setup, DETECT_SETTINGS},
    [KARAT_POSE] = {pose_setup, DETECT_SETTINGS},
    [KARAT_DEPTH] = {depth_setup, (const char *const[]){"tensor", NULL}},
    [KARAT_CLASSIFY] = {classify_setup, (const char *const[]){"tensor", "top-k", "labels", NULL}},
};

/* Ultralytics' tasks, with the command for each. A pose model also serves as a detector. */
static const struct {
    const char *name, *command;
    bool suits[sizeof TASKS / sizeof *TASKS];
} DECLARED_TASKS[] = {
    {"detect", "detect", {[KARAT_DETECT] = true}},
    {"segment", "detect", {[KARAT_DETECT] = true}},
    {"obb", "detect", {[KARAT_DETECT] = true}},
    {"pose", "pose", {[KARAT_DETECT] = true, [KARAT_POSE] = true}},
    {"depth", "depth", {[KARAT_DEPTH] = true}},
    {"classify", "classify", {[KARAT_CLASSIFY] = true}},
    {"semantic", "run", {false}},
};

static Status check_declared_task(const karat_vision *vision)
{
    for (size_t i = 0; i < sizeof DECLARED_TASKS / sizeof *DECLARED_TASKS; i++)
        if (declares_task(vision->model, DECLARED_TASKS[i].name) &&
            !DECLARED_TASKS[i].suits[vision->task])
            return fail(STATUS_BAD_INPUT,
                        "the model's metadata gives its task as \"%s\", which is for `karat %s`",
                        DECLARED_TASKS[i].name, DECLARED_TASKS[i].command);
    return STATUS_OK;
}

static Status set_up(karat_vision *vision, Settings settings)
{
    if ((size_t)vision->task >= sizeof TASKS / sizeof *TASKS)
        return fail(STATUS_BAD_INPUT, "%d is not a karat_task", (int)vision->task);
    TRY(settings_check(settings, PREPROCESS_SETTINGS, TASKS[vision->task].settings));
    if (!setting_text(settings, "tensor") && !setting_text(settings, "head"))
        TRY(check_declared_task(vision));
    TRY(TASKS[vision->task].setup(vision, settings));
    if (!vision->skeleton && setting_text(settings, "skeleton"))
        return fail(STATUS_BAD_INPUT, "the model gives no keypoints, so it takes no --skeleton");
    return STATUS_OK;
}

karat_status karat_vision_create(karat_session *session, karat_task task,
                                 const karat_setting *settings, size_t setting_count,
                                 karat_vision **vision)
{
    *vision = memory_allocate(1, sizeof **vision);
    if (!*vision)
        return KARAT_OUT_OF_MEMORY;
    **vision =
        (karat_vision){.task = task, .session = session, .model = karat_session_model(session)};
    Status status = set_up(*vision, (Settings){settings, setting_count});
    if (status != STATUS_OK) {
        karat_vision_free(*vision);
        *vision = NULL;
    }
    return (karat_status)status;
}

void karat_vision_free(karat_vision *vision)
{
    if (!vision)
        return;
    pipeline_forget_photo(vision);
    pool_free(&vision->pool);
    memory_free(vision);
}

const char *karat_vision_summary(const karat_vision *vision)
{
    return vision->summary;
}

const char *karat_vision_advice(const karat_vision *vision)
{
    return vision->advice;
}

const char *karat_vision_warning(const karat_vision *vision)
{
    return *vision->warning ? vision->warning : NULL;
}

unsigned karat_vision_gives(const karat_vision *vision)
{
    return vision->gives;
}

karat_status karat_vision_set_bits(karat_vision *vision, int bits)
{
    Status status = check_bits(bits);
    if (status == STATUS_OK)
        vision->recipe.bits = bits;
    return (karat_status)status;
}

const karat_finding *karat_vision_finding(const karat_vision *vision, size_t index)
{
    return index < vision->finding_count ? &vision->findings[index] : NULL;
}

size_t karat_vision_label_count(const karat_vision *vision)
{
    return vision->labels.count;
}

const char *karat_vision_label(const karat_vision *vision, size_t class_index)
{
    return class_index < vision->labels.count ? vision->labels.names[class_index] : NULL;
}
