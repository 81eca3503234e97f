/* Depth: the model gives a map of its input, which is resampled to cover the photo. */
#include <math.h>
#include <string.h>

#include "api/vision/pipeline.h"
#include "api/vision/upsample.h"

/* Where sizes are open: a multiple of 32, for convolutions, and of 14, for DINOv2's patches. */
enum { USUAL_SIDE = 448 };

Status depth_setup(karat_vision *vision, Settings settings)
{
    TRY(pipeline_connect(vision, settings, (Size){USUAL_SIDE, USUAL_SIDE}));
    size_t chosen = 0;
    for (size_t i = vision->output_count; i-- > 0;)
        if (strcasestr(vision->outputs[i].name, "depth"))
            chosen = i;

    SUMMARISE(vision, "output \"%s\"", vision->outputs[chosen].name);
    const char *lead = " (--tensor also offers";
    for (size_t i = 0; i < vision->output_count; i++)
        if (i != chosen) {
            SUMMARISE(vision, "%s \"%s\"", lead, vision->outputs[i].name);
            lead = ",";
        }
    SUMMARISE(vision, "%s; ", vision->output_count > 1 ? ")" : "");

    TRY(pipeline_keep_outputs(vision, &vision->outputs[chosen], NULL));
    Preset usual = declares_task(vision->model, "depth") ? PRESET_UNIT : PRESET_IMAGENET;
    TRY(choose_recipe(&vision->format, settings, usual, &vision->recipe));
    describe_recipe(&vision->format, &vision->recipe, vision->summary, sizeof vision->summary);
    return STATUS_OK;
}

/* The map may be HxW, NxHxW, Nx1xHxW or NxHxWx1. */
static Status find_map_size(const Output *output, int64_t *height, int64_t *width)
{
    const int64_t *dims = output->shape.dims;
    int rank = output->shape.rank;
    bool channels_last = rank == 4 && dims[1] != 1 && dims[3] == 1;
    bool one_channel = rank == 2 || rank == 3 || (rank == 4 && (dims[1] == 1 || channels_last));
    if (!one_channel || shape_count(&output->shape) == 0 || dims[rank - 2 - channels_last] < 2)
        return fail(
            STATUS_BAD_INPUT,
            "output \"%s\" has shape %s, not a map of one channel (--tensor chooses another)",
            output->name, shape_text(&output->shape).text);
    *height = dims[rank - 2 - channels_last];
    *width = dims[rank - 1 - channels_last];
    return STATUS_OK;
}

/* Ultralytics puts the map's first and last pixels on the photo's. */
static Sampling corner_to_corner(int photo_length, int64_t map_length)
{
    double last = (double)map_length - 1;
    return (Sampling){.step = last / fmax(photo_length - 1, 1), .last = last};
}

static Status report_holes(karat_vision *vision, const karat_tensor *map)
{
    const float *values = karat_tensor_data(map);
    int64_t count = karat_tensor_count(map), holes = 0;
    for (int64_t i = 0; i < count; i++)
        holes += !isfinite(values[i]);
    if (holes == count)
        return fail(STATUS_BAD_INPUT, "output \"%s\" gives NaN or infinity for every pixel",
                    vision->outputs->name);
    if (holes)
        WARN(vision, "the depth map has holes: %lld of its %lld pixels are NaN or infinite",
             (long long)holes, (long long)count);
    return STATUS_OK;
}

static Status depth(karat_vision *vision, const karat_image *photo, karat_tensor **result)
{
    Placement placement;
    int64_t height, width;
    TRY(pipeline_begin(vision, KARAT_DEPTH, photo));
    TRY(pipeline_run_photo(vision, photo, &placement));
    TRY(find_map_size(vision->outputs, &height, &width));

    Upsampling map = map_over_input(&placement, vision->format.size, height, width);
    map.values = vision->outputs->values;
    if (declares_task(vision->model, "depth") && vision->recipe.fit.kind == FIT_STRETCH) {
        map.x = corner_to_corner(photo->width, width);
        map.y = corner_to_corner(photo->height, height);
    }
    Between *columns;
    TRY(locate_columns(&vision->results, &map, 0, photo->width, &columns));
    TRY((Status)karat_tensor_create(KARAT_FLOAT32, 2, (int64_t[]){photo->height, photo->width},
                                    result));
    float *values = karat_tensor_data(*result);
    for (int y = 0; y < photo->height; y++)
        upsample_row(&map, columns, photo->width, y, values + (size_t)y * photo->width);
    return report_holes(vision, *result);
}

karat_status karat_depth(karat_vision *vision, const karat_image *image, karat_tensor **map)
{
    *map = NULL;
    Status status = depth(vision, image, map);
    if (status != STATUS_OK) {
        karat_tensor_free(*map);
        *map = NULL;
    }
    return (karat_status)status;
}
