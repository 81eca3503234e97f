/* The life of a karat_vision, and the getters that all tasks share. */
#include "api/vision/pipeline.h"

static const struct {
    Status (*setup)(karat_vision *vision, Settings settings);
    const char *const *settings; /* beyond those of preprocessing */
} TASKS[] = {
    [KARAT_DETECT] = {detect_setup, (const char *const[]){"tensor", "head", "anchors", "columns",
                                                          "box-units", "conf", "iou", "classes",
                                                          "agnostic", "top-k", "labels", NULL}},
    [KARAT_POSE] = {pose_setup, (const char *const[]){"tensor", "skeleton", NULL}},
    [KARAT_DEPTH] = {depth_setup, (const char *const[]){"tensor", NULL}},
    [KARAT_CLASSIFY] = {classify_setup, (const char *const[]){"tensor", "top-k", "labels", NULL}},
};

static Status set_up(karat_vision *vision, Settings settings)
{
    if ((size_t)vision->task >= sizeof TASKS / sizeof *TASKS)
        return fail(STATUS_BAD_INPUT, "%d is not a karat_task", (int)vision->task);
    TRY(settings_check(settings, PREPROCESS_SETTINGS, TASKS[vision->task].settings));
    return TASKS[vision->task].setup(vision, settings);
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
    pool_free(&vision->results);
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
