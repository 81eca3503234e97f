/* What detect, pose, depth and classify share: one model, many photos, and a place for the results.
 */
#ifndef KARAT_TOOLS_MODEL_PHOTO_JOB_H
#define KARAT_TOOLS_MODEL_PHOTO_JOB_H

#include "tools/cli/json.h"
#include "tools/command.h"
#include "tools/model/preprocess.h"
#include "tools/model/session.h"
#include "tools/render/image.h"

typedef struct {
    const char *output; /* each subcommand declares -o, with its own help */
    bool json;
    const char *tensor;
    PreprocessOptions preprocess;
    SessionOptions session;
} JobOptions;

extern const Option job_options[];

/* A model that is ready for photos. Zeros are none. */
typedef struct {
    karat_session *session;
    karat_vision *vision;
} VisionModel;

/* Says on standard error what the library chose. */
bool open_vision_model(const char *path, const SessionOptions *options, karat_task task,
                       const SettingList *settings, VisionModel *model);
void close_vision_model(VisionModel *model);

/* Adds the text of a --labels file, unless `path` is NULL. */
bool add_labels_file(SettingList *settings, const char *path);

/* Start with `Job job = {.options = ...}`, add the task's settings, then begin, run and end it. */
typedef struct {
    const JobOptions *options;
    SettingList settings;
    VisionModel model;
    Strings paths;
    size_t failures;
    json_t *claimed; /* the real paths of the photos, and the paths of what has been written */
} Job;

typedef struct {
    const char *path;
    Image image;
    karat_image view;
    json_t *result; /* under --json, an object for the task to add to; else NULL, and it prints */
} Photo;

typedef bool PhotoTask(Job *job, Photo *photo, void *context);

/* The arguments are MODEL IMAGE... */
bool job_begin(Job *job, karat_task task, Strings arguments);

/* A photo that fails is reported, and the rest go on. */
void job_run(Job *job, PhotoTask *task, void *context);
ExitStatus job_end(Job *job, bool ok);

/* A path in `folder`, which is made, named as the photo but for `extension`. It is neither one of
 * the photos nor an earlier result. `*path` goes to free(). */
bool path_in_folder(Job *job, const Photo *photo, const char *folder, const char *extension,
                    char **path);

/* -o itself if it names a file, and otherwise a path in that folder. */
bool output_path(Job *job, const Photo *photo, const char *extension, char **path);

/* Writes the photo, as it has been drawn on, to its output path. */
bool save_photo(Job *job, const Photo *photo);

/* The photo's file name without its extension, for free(). */
char *photo_stem(const Photo *photo);

/* Rounded as is useful: positions to a hundredth of a pixel, and scores to six decimals. */
json_t *json_position(double position);
json_t *json_score(double score);
json_t *json_box(karat_box box);

#endif
