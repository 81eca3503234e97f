/* karat depth: a depth map of each photo, at the photo's size. */
#include <math.h>
#include <stdlib.h>

#include "tools/formats/npy.h"
#include "tools/formats/pending.h"
#include "tools/model/photo_job.h"
#include "tools/render/draw.h"

enum { AS_COLOURS = 1, AS_PNG16, AS_NPY };

typedef struct {
    JobOptions job;
    int format;
    double scale;
} Settings;

static const Option options[] = {
    {"-o, --output PATH",
     "write the map: a .png, .jpg, .npy or video file, or a folder; or JSON lines, as .jsonl",
     TEXT(Settings, job.output)},
    {"--format color|png16|npy",
     "color (the default): from dark for the least value to light for the greatest; png16: 16-bit "
     "grey; npy: float32",
     CHOICE(Settings, format)},
    {"--png-scale N",
     "png16 holds N times each value, as 1000 makes millimetres of metres (default: from 0 for the "
     "least value to 65535 for the greatest)",
     NUMBER(Settings, scale, 1e-9, INFINITY)},
    {GROUP(Settings, job, job_options)},
    {0},
};

typedef struct {
    const float *values;
    size_t count, holes;      /* a hole is NaN or infinite */
    double least, most, mean; /* of the finite values */
} Map;

static Map measure(const karat_tensor *tensor)
{
    Map map = {.values = karat_tensor_data(tensor),
               .count = karat_tensor_count(tensor),
               .least = INFINITY,
               .most = -INFINITY};
    size_t finite = 0;
    for (size_t i = 0; i < map.count; i++)
        if (isfinite(map.values[i])) {
            map.least = fmin(map.least, map.values[i]);
            map.most = fmax(map.most, map.values[i]);
            map.mean += map.values[i];
            finite++;
        }
    map.holes = map.count - finite;
    map.mean /= (double)finite;
    return map;
}

static double share_of_range(const Map *map, size_t index)
{
    return map->most > map->least ? (map->values[index] - map->least) / (map->most - map->least)
                                  : 0;
}

static bool save_colours(Job *job, const Photo *photo, const Map *map)
{
    const Colour hole = {128, 128, 128}; /* on no part of the ramp */
    Image canvas = canvas_over(photo->pixels);
    size_t i = 0;
    for (int y = 0; y < canvas.height; y++)
        for (int x = 0; x < canvas.width; x++, i++)
            blend_pixel(
                &canvas, x, y,
                isfinite(map->values[i]) ? ramp_colour((float)share_of_range(map, i)) : hole, 1);
    return save_picture(job, photo, &canvas, false);
}

static bool write_png16(const char *path, const Map *map, double scale, const Photo *photo)
{
    if (scale && (round(map->least * scale) < 0 || round(map->most * scale) > UINT16_MAX))
        notice("%s: values times --png-scale run from %g to %g, and are clipped to 0 and 65535",
               photo->name, map->least * scale, map->most * scale);
    uint16_t *greys = karat_tensor_data(photo->pixels); /* which has served, and is large enough */
    for (size_t i = 0; i < map->count; i++) {
        double grey = scale ? map->values[i] * scale : share_of_range(map, i) * UINT16_MAX;
        greys[i] = isfinite(map->values[i]) ? (uint16_t)fmin(fmax(round(grey), 0), UINT16_MAX) : 0;
    }
    return write_grey16_png(path, greys, photo->view.width, photo->view.height);
}

static bool write_npy(const char *path, const karat_tensor *tensor)
{
    Pending file;
    bool ok = pending_begin(&file, path, PENDING_FILE) && npy_write(file.stream, tensor);
    return pending_end(&file, ok);
}

static bool save(Job *job, Photo *photo, const Settings *settings, const karat_tensor *tensor,
                 const Map *map)
{
    if (settings->format == AS_COLOURS)
        return save_colours(job, photo, map);
    char *path;
    if (!output_path(job, photo, settings->format == AS_NPY ? ".npy" : ".png", &path))
        return false;
    bool ok = settings->format == AS_NPY ? write_npy(path, tensor)
                                         : write_png16(path, map, settings->scale, photo);
    free(path);
    return ok;
}

static bool find_depth(Job *job, Photo *photo, void *settings)
{
    karat_tensor *tensor;
    if (!check(karat_depth(job->model.vision, &photo->view, &tensor)))
        return false;
    Map map = measure(tensor);
    if (photo->result) {
        print_warning(job->model.vision, photo);
        json_object_update_new(photo->result,
                               json_pack("{so so so sI}", "min", json_finite(map.least), "max",
                                         json_finite(map.most), "mean", json_finite(map.mean),
                                         "holes", (json_int_t)map.holes));
    } else if (map.holes) {
        print_line("%s: from %g to %g, mean %g; %zu of the %zu pixels are holes (NaN or infinite)",
                   photo->name, map.least, map.most, map.mean, map.holes, map.count);
    } else {
        print_line("%s: from %g to %g, mean %g", photo->name, map.least, map.most, map.mean);
    }
    bool ok = !job->output || save(job, photo, settings, tensor, &map);
    karat_tensor_free(tensor);
    return ok;
}

/* The name of the output, or --png-scale, may imply the format, and must agree with it. */
static bool choose_format(Settings *settings)
{
    const char *output = settings->job.output;
    if (!output || (names_a_file(output) && has_extension(output, ".jsonl")))
        return !(settings->format || settings->scale) || fail("--format and --png-scale need -o");
    bool is_npy = has_extension(output, ".npy"), is_jpeg = has_jpeg_extension(output);
    if (!settings->format)
        settings->format = is_npy ? AS_NPY : settings->scale ? AS_PNG16 : AS_COLOURS;
    if (settings->scale && settings->format != AS_PNG16)
        return fail("--png-scale is for --format png16");
    bool agrees = settings->format == AS_NPY
                      ? !is_jpeg && !has_extension(output, ".png")
                      : !is_npy && !(is_jpeg && settings->format == AS_PNG16);
    if (names_a_file(output) && has_video_extension(output))
        agrees = settings->format == AS_COLOURS;
    return agrees || fail("-o %s does not suit that --format", output);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    Settings settings = *(const Settings *)parsed;
    Job job = {.options = &settings.job};
    bool ok = choose_format(&settings) && job_begin(&job, KARAT_DEPTH, arguments);
    if (ok)
        job_run(&job, find_depth, &settings);
    return job_end(&job, ok);
}

const Command depth_command = {
    .name = "depth",
    .arguments = "MODEL IMAGE...",
    .summary = "Make a depth map of each image",
    .details =
        "An IMAGE is a photo, a folder of them or a video. The map has the image's size and the\n"
        "model's units. Of several outputs, the one with \"depth\" in its name is read unless\n"
        "--tensor says otherwise.\n\n"
        "    karat depth depth.onnx room.jpg -o room-depth.png\n"
        "    karat depth depth.onnx photos -o maps --png-scale 1000\n"
        "    karat depth depth.onnx walk.mp4 -o walk-depth.mp4",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};
