/* What the commands for photos share: one model, many photos or frames, and a place for the
 * results. */
#ifndef KARAT_TOOLS_MODEL_PHOTO_JOB_H
#define KARAT_TOOLS_MODEL_PHOTO_JOB_H

#include "tools/cli/json.h"
#include "tools/command.h"
#include "tools/model/preprocess.h"
#include "tools/model/session.h"
#include "tools/render/video.h"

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
    bool searches_subfolders;
    SettingList settings;
    VisionModel model;
    Strings paths;
    json_t *videos; /* those of the paths that are */
    size_t successes, failures;

    const char *output; /* -o, unless that is for JSON lines */
    json_t *claimed;    /* the real paths of the photos, and the paths of what has been written */
    json_t *results;    /* for one JSON document */
    FILE *lines;        /* for JSON lines */
    Pending lines_file;
} Job;

/* A video while its frames go by. */
typedef struct {
    VideoReader reader;
    VideoWriter writer;
    size_t frame;    /* counted from 0 */
    json_t *folders; /* where its frames' files go, for each folder that was asked for */
} Clip;

/* A photo, or a frame of a video. */
typedef struct {
    const char *path;
    size_t index;     /* among the job's paths */
    const char *name; /* for messages: the path, and the number of a frame */
    Clip *clip;       /* NULL for a photo */
    karat_tensor *pixels;
    karat_image view;
    json_t *result; /* an object for the task to add to; or NULL, and it prints */
} Photo;

typedef bool PhotoTask(Job *job, Photo *photo, void *context);

/* The arguments are MODEL IMAGE... */
bool job_begin(Job *job, karat_task task, Strings arguments);

/* A photo or a video that fails is reported, and the rest go on. */
void job_run(Job *job, PhotoTask *task, void *context);
ExitStatus job_end(Job *job, bool ok);

/* karat_detect, for a photo of either depth. Its warning is printed. */
bool detect_in(karat_vision *vision, const Photo *photo, size_t *count);
void print_warning(const karat_vision *vision, const Photo *photo);

/* ---- Where the results go (photo_outputs.c) */

/* Checks -o against the photos, and opens the place for JSON. */
bool plan_outputs(Job *job, karat_task task);

/* Whether the file is one of the photos. */
bool is_claimed(const Job *job, const char *path);

/* Whether -o is one file, and not a folder. */
bool names_a_file(const char *output);

/* A path in `folder`, which is made, named as the photo but for `extension`. It is neither one of
 * the photos nor an earlier result. The frames of a video are numbered, in a folder of its name.
 * `*path` goes to free(). */
bool path_in_folder(Job *job, const Photo *photo, const char *folder, const char *extension,
                    char **path);

/* -o itself if it names a file, and otherwise a path in that folder. */
bool output_path(Job *job, const Photo *photo, const char *extension, char **path);

/* Writes a picture of the photo to its output path, or adds that of a frame to its video. In a
 * folder, it is a PNG unless it `may_be_jpeg` and the photo is one. */
bool save_picture(Job *job, const Photo *photo, const Image *picture, bool may_be_jpeg);

/* A file's name without its extension, for free(). */
char *stem_of(const char *path);

/* Rounded as is useful: positions to a hundredth of a pixel, and scores to six decimals. */
double rounded_position(double position);
double rounded_score(double score);
json_t *json_position(double position);
json_t *json_score(double score);
json_t *json_box(karat_box box);

#endif
