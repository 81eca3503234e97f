/* Where the results of a job go. No photo is overwritten, and no two results share a file. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/formats/file.h"
#include "tools/model/photo_job.h"

static void claim(Job *job, const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        json_object_set_new_nocheck(job->claimed, real, json_true());
    free(real);
}

bool is_claimed(const Job *job, const char *path)
{
    char *real = realpath(path, NULL);
    bool claimed = real && json_object_get(job->claimed, real);
    free(real);
    return claimed;
}

bool names_a_file(const char *output)
{
    return !is_folder(output) && (looks_like_image(output) || has_video_extension(output) ||
                                  has_extension(output, ".npy") || has_extension(output, ".jsonl"));
}

static bool check_output_file(const Job *job, karat_task task)
{
    const char *output = job->output;
    if (job->paths.count > 1)
        return fail("-o %s is one file, but there are %zu images: give a folder", output,
                    job->paths.count);
    if (json_object_size(job->videos))
        return has_video_extension(output) || fail("-o %s: a video is written as .mp4, .mov, .mkv, "
                                                   ".webm or .avi, or its results as .jsonl",
                                                   output);
    return has_jpeg_extension(output) || has_extension(output, ".png") ||
           (task == KARAT_DEPTH && has_extension(output, ".npy")) ||
           fail("-o %s: pictures are written as .png or .jpg", output);
}

bool plan_outputs(Job *job, karat_task task)
{
    job->claimed = json_object();
    for (size_t i = 0; i < job->paths.count; i++)
        claim(job, job->paths.items[i]);
    const char *output = job->options->output;
    bool is_file = output && names_a_file(output);
    if (is_file && is_claimed(job, output))
        return fail("-o %s would overwrite the image itself", output);
    if (is_file && has_extension(output, ".jsonl")) {
        if (job->options->json)
            return fail("give --json or -o %s, not both", output);
        bool ok = pending_begin(&job->lines_file, output, PENDING_FILE);
        job->lines = job->lines_file.stream;
        return ok;
    }
    job->output = output;
    if (job->options->json && json_object_size(job->videos))
        job->lines = stdout;
    else if (job->options->json)
        job->results = json_array();
    return !is_file || check_output_file(job, task);
}

char *stem_of(const char *path)
{
    const char *name = file_name_of(path), *dot = strrchr(name, '.');
    return format_text("%.*s", (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name)),
                       name);
}

static bool claim_in_folder(Job *job, const Photo *photo, const char *folder, const char *extension,
                            char **path)
{
    *path = NULL;
    char *place = make_folder(folder) ? realpath(folder, NULL) : NULL;
    if (!place)
        return failed_in("cannot write into %s", folder);
    char *stem = stem_of(photo->path);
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

bool path_in_folder(Job *job, const Photo *photo, const char *folder, const char *extension,
                    char **path)
{
    if (!photo->clip)
        return claim_in_folder(job, photo, folder, extension, path);
    json_t *folders = photo->clip->folders;
    if (!json_object_get(folders, folder)) {
        bool ok = claim_in_folder(job, photo, folder, "", path) && make_folder(*path);
        if (ok)
            json_object_set_new_nocheck(folders, folder, json_string_nocheck(*path));
        free(*path);
        *path = NULL;
        if (!ok)
            return false;
    }
    *path = format_text("%s/%06zu%s", json_string_value(json_object_get(folders, folder)),
                        photo->clip->frame, extension);
    if (!is_claimed(job, *path))
        return true;
    set_error("%s would overwrite an image of this run", *path);
    free(*path);
    *path = NULL;
    return false;
}

bool output_path(Job *job, const Photo *photo, const char *extension, char **path)
{
    if (!names_a_file(job->output))
        return path_in_folder(job, photo, job->output, extension, path);
    *path = format_text("%s", job->output);
    return true;
}

static bool begin_video(Job *job, const Photo *photo, const Image *first)
{
    char *path = NULL;
    bool ok =
        (names_a_file(job->output) || claim_in_folder(job, photo, job->output, ".mp4", &path)) &&
        video_begin(&photo->clip->writer, path ? path : job->output, first,
                    photo->clip->reader.rate);
    free(path);
    return ok;
}

bool save_picture(Job *job, const Photo *photo, const Image *picture, bool may_be_jpeg)
{
    if (photo->clip)
        return (photo->clip->frame > 0 || begin_video(job, photo, picture)) &&
               video_add(&photo->clip->writer, picture);
    char *path;
    bool ok =
        output_path(job, photo, may_be_jpeg && has_jpeg_extension(photo->path) ? ".jpg" : ".png",
                    &path) &&
        write_image(path, picture);
    free(path);
    return ok;
}

/* ---- Numbers */

double rounded_position(double position)
{
    return round(position * 100) / 100;
}

double rounded_score(double score)
{
    return round(score * 1e6) / 1e6;
}

json_t *json_position(double position)
{
    return json_finite(rounded_position(position));
}

json_t *json_score(double score)
{
    return json_finite(rounded_score(score));
}

json_t *json_box(karat_box box)
{
    return json_pack("[oooo]", json_position(box.left), json_position(box.top),
                     json_position(box.right), json_position(box.bottom));
}
