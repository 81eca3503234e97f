#include "tools/model/photo_job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/formats/file.h"

const Option job_options[] = {
    {"--json",
     "print JSON, and nothing else, on standard output: one document, or with video a line for "
     "each frame",
     FLAG(JobOptions, json)},
    {"--tensor NAME", "the output to read, where the model has several", TEXT(JobOptions, tensor)},
    {GROUP(JobOptions, preprocess, preprocess_options)},
    {GROUP(JobOptions, session, session_options)},
    {0},
};

/* ---- The model */

bool open_vision_model(const char *path, const SessionOptions *options, karat_task task,
                       const SettingList *settings, VisionModel *model)
{
    if (!open_session(path, options, &model->session))
        return false;
    if (!check(karat_vision_create(model->session, task, settings->items, settings->count,
                                   &model->vision)))
        return failed_in("%s", path);
    notice("%s: %s", path, karat_vision_summary(model->vision));
    return true;
}

void close_vision_model(VisionModel *model)
{
    karat_vision_free(model->vision);
    karat_session_free(model->session);
}

bool add_labels_file(SettingList *settings, const char *path)
{
    Bytes file = {0};
    if (!path || !read_file(path, &file))
        return !path;
    const char *text = (const char *)file.data;
    json_t *valid =
        strlen(text) == file.size ? json_string(text) : NULL; /* jansson takes only UTF-8 */
    bool ok =
        valid || fail("%s is not UTF-8 text: save it as UTF-8, with one name on each line", path);
    add_setting(settings, "labels", text);
    json_decref(valid);
    free(file.data);
    return ok;
}

/* ---- The photos */

/* `seen` holds real paths, so that a link cannot lead the search in a circle. */
static bool add_images(Job *job, const char *folder, json_t *seen)
{
    char *real = realpath(folder, NULL);
    bool is_new = real && !json_object_get(seen, real);
    if (is_new)
        json_object_set_new_nocheck(seen, real, json_true());
    free(real);

    Strings entries = {0};
    bool ok = !is_new || list_folder(folder, &entries);
    for (size_t i = 0; ok && i < entries.count; i++) {
        if (is_folder(entries.items[i]))
            ok = !job->searches_subfolders || add_images(job, entries.items[i], seen);
        else if (looks_like_image(entries.items[i]))
            strings_add(&job->paths, entries.items[i]);
    }
    strings_release(&entries);
    return ok;
}

static bool add_folder(Job *job, const char *folder)
{
    size_t before = job->paths.count;
    json_t *seen = json_object();
    bool ok = add_images(job, folder, seen);
    json_decref(seen);
    return ok && (job->paths.count > before || fail("the folder %s has no images", folder));
}

static void count_failure(Job *job)
{
    report_error();
    job->failures++;
}

bool job_begin(Job *job, karat_task task, Strings arguments)
{
    job->videos = json_object();
    for (size_t i = 1; i < arguments.count; i++) {
        const char *path = arguments.items[i];
        if (!is_folder(path))
            strings_add(&job->paths, path);
        else if (!add_folder(job, path))
            count_failure(job);
        if (!is_folder(path) && is_video(path))
            json_object_set_new_nocheck(job->videos, path, json_true());
    }
    const JobOptions *options = job->options;
    add_setting(&job->settings, "tensor", options->tensor);
    add_text_options(&job->settings, preprocess_options, &options->preprocess);
    return plan_outputs(job, task) && open_vision_model(arguments.items[0], &options->session, task,
                                                        &job->settings, &job->model);
}

void print_warning(const karat_vision *vision, const Photo *photo)
{
    if (karat_vision_warning(vision))
        notice("%s: %s", photo->name, karat_vision_warning(vision));
}

bool detect_in(karat_vision *vision, const Photo *photo, size_t *count)
{
    if (!check(karat_vision_set_bits(vision, bits_of(photo->pixels))) ||
        !check(karat_detect(vision, &photo->view, count)))
        return false;
    print_warning(vision, photo);
    return true;
}

/* While a video is being written, its frames' results are not printed: they would hide the bar. */
static json_t *start_result(const Job *job, const Photo *photo)
{
    if (!job->results && !job->lines && !(photo->clip && job->output))
        return NULL;
    json_t *result = json_pack("{so}", "image", json_text(photo->path));
    if (photo->clip) {
        FrameRate rate = photo->clip->reader.rate;
        double time = (double)photo->clip->frame * (double)rate.seconds / (double)rate.frames;
        json_object_set_new(result, "frame", json_integer((json_int_t)photo->clip->frame));
        json_object_set_new(result, "time", json_score(time));
    }
    json_object_set_new(result, "width", json_integer(photo->view.width));
    json_object_set_new(result, "height", json_integer(photo->view.height));
    return result;
}

static bool write_line(FILE *stream, const json_t *result)
{
    if (stream == stdout)
        end_progress();
    json_dumpf(result, stream, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    return (fputc('\n', stream) != EOF && fflush(stream) == 0) ||
           fail("cannot write its line of JSON: %s", strerror(errno));
}

static bool run_task(Job *job, Photo *photo, PhotoTask *task, void *context)
{
    photo->view = view_of(photo->pixels);
    photo->result = start_result(job, photo);
    bool ok = check(karat_vision_set_bits(job->model.vision, bits_of(photo->pixels))) &&
              task(job, photo, context) && (!job->lines || write_line(job->lines, photo->result));
    if (ok && job->results)
        json_array_append(job->results, photo->result);
    json_decref(photo->result);
    return ok;
}

static bool run_frames(Job *job, Photo *photo, PhotoTask *task, void *context)
{
    Clip *clip = photo->clip;
    for (;; clip->frame++) {
        size_t expected = clip->reader.expected_frames;
        show_progress(clip->frame, expected > clip->frame ? expected : clip->frame + 1,
                      photo->path);
        if (!ffmpeg_read_pixels(&clip->reader.ffmpeg, &photo->pixels))
            return false;
        if (!photo->pixels)
            return true;
        char *name = format_text("%s, frame %zu", photo->path, clip->frame);
        photo->name = name;
        bool ok = run_task(job, photo, task, context);
        free(name);
        if (!ok)
            return failed_in("frame %zu", clip->frame);
    }
}

static bool run_video(Job *job, Photo *photo, PhotoTask *task, void *context)
{
    Clip clip = {.folders = json_object()};
    photo->clip = &clip;
    bool ok = video_open(&clip.reader, photo->path) && run_frames(job, photo, task, context);
    ok = ffmpeg_end(&clip.reader.ffmpeg, ok) && (clip.frame || fail("the video has no frames"));
    ok = video_end(&clip.writer, ok);
    if (ok && job->lines != stdout)
        print_line("%s: %zu frame%s", photo->path, clip.frame, plural(clip.frame));
    json_decref(clip.folders);
    photo->clip = NULL;
    return ok || failed_in("%s", photo->path);
}

void job_run(Job *job, PhotoTask *task, void *context)
{
    for (size_t i = 0; i < job->paths.count; i++) {
        const char *path = job->paths.items[i];
        Photo photo = {.path = path, .index = i, .name = path};
        if (job->paths.count > 1)
            show_progress(i, job->paths.count, path);
        bool ok = json_object_get(job->videos, path)
                      ? run_video(job, &photo, task, context)
                      : read_image(path, &photo.pixels) &&
                            (run_task(job, &photo, task, context) || failed_in("%s", path));
        if (!ok)
            count_failure(job);
        job->successes += ok;
        karat_tensor_free(photo.pixels);
    }
    end_progress();
    if (job->results)
        print_json(json_incref(job->results));
}

ExitStatus job_end(Job *job, bool ok)
{
    if (job->lines_file.name) {
        bool keep = ok && job->successes;
        ok = pending_end(&job->lines_file, keep) || (ok && !keep);
    }
    close_vision_model(&job->model);
    release_settings(&job->settings);
    strings_release(&job->paths);
    json_decref(job->videos);
    json_decref(job->claimed);
    json_decref(job->results);
    return ok && job->failures ? EXIT_ERROR : exit_status(ok);
}
