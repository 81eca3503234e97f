/* Depth: the model gives a map of its input, which is resampled to cover the photo. */
#include <math.h>
#include <string.h>

#include "api/vision/pipeline.h"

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

    TRY(pipeline_keep_output(vision, chosen));
    TRY(choose_recipe(&vision->format, settings, PRESET_IMAGENET, &vision->recipe));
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

/* The two map pixels around a pixel of the photo, and the share of the second. */
typedef struct {
    int64_t before, after;
    float share;
} Between;

static Between locate(const Axis *axis, int pixel, int input_length, int64_t map_length)
{
    double shrink = (double)map_length / input_length;
    double position = ((pixel - axis->start) / axis->step + 0.5) * shrink - 0.5;

    /* Keep off the padding, whose depth means nothing. */
    double first = floor(axis->first * shrink), end = ceil((axis->first + axis->count) * shrink);
    position = fmin(fmax(position, first), fmin(end, (double)map_length) - 1);
    return (Between){(int64_t)floor(position), (int64_t)ceil(position),
                     (float)(position - floor(position))};
}

static float mix(float before, float after, float share)
{
    return before == after ? before : before + (after - before) * share;
}

static Status depth(karat_vision *vision, const karat_image *photo, karat_tensor **map)
{
    Placement placement;
    int64_t height, width;
    TRY(pipeline_begin(vision, KARAT_DEPTH, photo));
    TRY(pipeline_run_photo(vision, photo, &placement));
    TRY(find_map_size(vision->outputs, &height, &width));

    Between *columns;
    TRY_ALLOCATE(columns, pool_allocate(&vision->results, photo->width, sizeof *columns));
    for (int x = 0; x < photo->width; x++)
        columns[x] = locate(&placement.x, x, vision->format.size.width, width);

    TRY((Status)karat_tensor_create(KARAT_FLOAT32, 2, (int64_t[]){photo->height, photo->width},
                                    map));
    float *result = karat_tensor_data(*map);
    for (int y = 0; y < photo->height; y++) {
        Between row = locate(&placement.y, y, vision->format.size.height, height);
        const float *above = vision->outputs->values + row.before * width;
        const float *below = vision->outputs->values + row.after * width;
        for (const Between *x = columns; x < columns + photo->width; x++)
            *result++ = mix(mix(above[x->before], above[x->after], x->share),
                            mix(below[x->before], below[x->after], x->share), row.share);
    }
    return STATUS_OK;
}

karat_status karat_depth(karat_vision *vision, const karat_image *image, karat_tensor **map)
{
    *map = NULL;
    return (karat_status)depth(vision, image, map);
}
