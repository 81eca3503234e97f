#include "tools/model/photo_job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/formats/file.h"

const Option job_options[] = {
    {JSON_OPTION(JobOptions, json)},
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

static bool add_folder(const char *folder, Strings *paths)
{
    Strings entries = {0};
    size_t before = paths->count;
    bool ok = list_folder(folder, &entries);
    for (size_t i = 0; i < entries.count; i++)
        if (!is_folder(entries.items[i]) && looks_like_image(entries.items[i]))
            strings_add(paths, entries.items[i]);
    strings_release(&entries);
    return ok && (paths->count > before || fail("the folder %s has no images", folder));
}

static void claim(Job *job, const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        json_object_set_new_nocheck(job->claimed, real, json_true());
    free(real);
}

static bool is_claimed(const Job *job, const char *path)
{
    char *real = realpath(path, NULL);
    bool claimed = real && json_object_get(job->claimed, real);
    free(real);
    return claimed;
}

static bool names_a_file(const char *output)
{
    return !is_folder(output) && (looks_like_image(output) || has_extension(output, ".npy"));
}

bool job_begin(Job *job, karat_task task, Strings arguments)
{
    for (size_t i = 1; i < arguments.count; i++) {
        if (!is_folder(arguments.items[i])) {
            strings_add(&job->paths, arguments.items[i]);
        } else if (!add_folder(arguments.items[i], &job->paths)) {
            report_error();
            job->failures++;
        }
    }
    job->claimed = json_object();
    for (size_t i = 0; i < job->paths.count; i++)
        claim(job, job->paths.items[i]);

    const JobOptions *options = job->options;
    const char *output = options->output;
    if (output && names_a_file(output)) {
        if (job->paths.count > 1)
            return fail("-o %s is one file, but there are %zu images: give a folder", output,
                        job->paths.count);
        if (is_claimed(job, output))
            return fail("-o %s would overwrite the image itself", output);
        if (!has_jpeg_extension(output) && !has_extension(output, ".png") &&
            !(task == KARAT_DEPTH && has_extension(output, ".npy")))
            return fail("-o %s: pictures are written as .png or .jpg", output);
    }
    add_setting(&job->settings, "tensor", options->tensor);
    add_text_options(&job->settings, preprocess_options, &options->preprocess);
    return open_vision_model(arguments.items[0], &options->session, task, &job->settings,
                             &job->model);
}

void job_run(Job *job, PhotoTask *task, void *context)
{
    json_t *results = job->options->json ? json_array() : NULL;
    for (size_t i = 0; i < job->paths.count; i++) {
        Photo photo = {.path = job->paths.items[i]};
        if (job->paths.count > 1)
            show_progress(i, job->paths.count, photo.path);
        bool ok = read_image(photo.path, &photo.image);
        photo.view = image_view(&photo.image);
        if (results)
            photo.result = json_pack("{so si si}", "image", json_text(photo.path), "width",
                                     photo.image.width, "height", photo.image.height);
        if (!ok || !(task(job, &photo, context) || failed_in("%s", photo.path))) {
            report_error();
            job->failures++;
        } else if (results) {
            json_array_append(results, photo.result);
        }
        json_decref(photo.result);
        free(photo.image.pixels);
    }
    end_progress();
    if (results)
        print_json(results);
}

ExitStatus job_end(Job *job, bool ok)
{
    close_vision_model(&job->model);
    release_settings(&job->settings);
    strings_release(&job->paths);
    json_decref(job->claimed);
    return ok && job->failures ? EXIT_ERROR : exit_status(ok);
}

/* ---- The results */

char *photo_stem(const Photo *photo)
{
    const char *name = file_name_of(photo->path), *dot = strrchr(name, '.');
    return format_text("%.*s", (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name)),
                       name);
}

bool path_in_folder(Job *job, const Photo *photo, const char *folder, const char *extension,
                    char **path)
{
    *path = NULL;
    char *place = make_folder(folder) ? realpath(folder, NULL) : NULL;
    if (!place)
        return failed_in("cannot write into %s", folder);
    char *stem = photo_stem(photo);
    *path = format_text("%s/%s%s", place, stem, extension);
    for (int number = 2; json_object_get(job->claimed, *path) || is_claimed(job, *path); number++) {
        free(*path);
        *path = format_text("%s/%s-%d%s", place, stem, number, extension);
    }
    json_object_set_new_nocheck(job->claimed, *path, json_true());
    free(stem);
    free(place);
    return true;
}

bool output_path(Job *job, const Photo *photo, const char *extension, char **path)
{
    const char *output = job->options->output;
    if (!names_a_file(output))
        return path_in_folder(job, photo, output, extension, path);
    *path = format_text("%s", output);
    return true;
}

bool save_photo(Job *job, const Photo *photo)
{
    char *path;
    bool ok = output_path(job, photo, has_jpeg_extension(photo->path) ? ".jpg" : ".png", &path) &&
              write_image(path, &photo->image);
    free(path);
    return ok;
}

json_t *json_position(double position)
{
    return json_finite(round(position * 100) / 100);
}

json_t *json_score(double score)
{
    return json_finite(round(score * 1e6) / 1e6);
}

json_t *json_box(karat_box box)
{
    return json_pack("[oooo]", json_position(box.left), json_position(box.top),
                     json_position(box.right), json_position(box.bottom));
}
