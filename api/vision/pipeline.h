/* What the four tasks share: feeding a photo to the session, and reading its outputs as floats. */
#ifndef KARAT_API_VISION_PIPELINE_H
#define KARAT_API_VISION_PIPELINE_H

#include "api/vision/labels.h"
#include "api/vision/preprocess.h"
#include "api/vision/side_inputs.h"
#include "core/tensor.h"

typedef struct {
    const char *name;
    Shape shape;
    bool is_integer;
    const karat_tensor *tensor; /* after a run, the session's */
    const float *values;        /* its elements as floats */
} Output;

struct karat_vision {
    karat_task task;
    karat_session *session;
    const karat_model *model;
    const char *input_name;
    SideInputs side_inputs;
    InputFormat format;
    Recipe recipe;
    Output *outputs;
    size_t output_count;
    Labels labels;
    unsigned gives; /* see karat_vision_gives */
    karat_skeleton *skeleton;
    char summary[640];
    const char *advice;
    void *state; /* the task's own */
    Pool pool;   /* holds all of the above */

    karat_finding *findings;
    karat_oriented_box *oriented_boxes;
    karat_keypoint *keypoints;
    size_t finding_count, pose_count;
    char warning[256];
    karat_tensor *held; /* see pipeline_hold_values */
    Pool results;       /* emptied for each photo */

    karat_mask mask;
    Pool mask_pool; /* emptied for each mask */
};

#define SUMMARISE(vision, ...) \
    append_to_line((vision)->summary, sizeof(vision)->summary, __VA_ARGS__)

#define WARN(vision, ...) append_to_line((vision)->warning, sizeof(vision)->warning, __VA_ARGS__)

extern const char *const DETECT_SETTINGS[];

/* Each task's part of karat_vision_create. */
Status detect_setup(karat_vision *vision, Settings settings);
Status pose_setup(karat_vision *vision, Settings settings);
Status depth_setup(karat_vision *vision, Settings settings);
Status classify_setup(karat_vision *vision, Settings settings);

/* Whether the model is a detector that gives each object its keypoints, as YOLO-pose does.
 * Until the outputs have their shapes, only the settings and the metadata can tell. */
bool detects_keypoints(const karat_vision *vision, Settings settings);

/* Whether the metadata names this task, as Ultralytics writes it. */
bool declares_task(const karat_model *model, const char *task);

/* Finds the image input and its format; `open_size` serves if nothing else gives its size. The
 * outputs are the model's, or the setting "tensor". */
Status pipeline_connect(karat_vision *vision, Settings settings, Size open_size);

/* Drops all outputs but one or two (`second` may be NULL), so that runs compute nothing else. They
 * move to the front of the list. */
Status pipeline_keep_outputs(karat_vision *vision, const Output *first, const Output *second);

/* Gives the outputs their shapes, which are right from axis 1 to `last_axis`. They come from the
 * model's declarations if those say enough, and otherwise from a run on a blank picture. */
Status pipeline_learn_shapes(karat_vision *vision, int last_axis);
Status pipeline_run_blank(karat_vision *vision);

/* Completes the labels (see labels_complete), and says where they came from. */
Status pipeline_name_classes(karat_vision *vision, size_t class_count, const Labels *usual);

/* Checks the arguments of a task's public function, and forgets the previous photo's results. */
Status pipeline_begin(karat_vision *vision, karat_task task, const karat_image *photo);

/* Runs the model on a batch of views of the photo. */
Status pipeline_run(karat_vision *vision, const karat_image *photo, const Placement *placements,
                    size_t count);

/* Runs it on the whole photo, placed as the recipe says. */
Status pipeline_run_photo(karat_vision *vision, const karat_image *photo, Placement *placement);

/* The values of one output, which then last until the next photo even if the session runs. */
Status pipeline_hold_values(karat_vision *vision, const Output *output, const float **values);

int64_t count_nans(const Output *output);

/* Frees all that belongs to the last photo. */
void pipeline_forget_photo(karat_vision *vision);

#endif
