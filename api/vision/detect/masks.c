/* Instance masks, at the photo's size. A model gives each object a map, which is enlarged to the
 * photo, and the mask is where that is above a threshold.
 *
 *     YOLO-seg                  logits over the input, mixed from prototypes, and cut to the box
 *     Mask R-CNN                probabilities over the object's box, usually 28x28
 *     Mask R-CNN, torchvision   the same, which the model has already pasted onto the input
 *
 * They are made one at a time, since a few hundred of a large photo would fill the memory. */
#include <string.h>

#include "api/vision/detect/detector.h"
#include "api/vision/upsample.h"

#define EVEN_ODDS 0.5F

/* A mask head enlarges a region of 14x14 once or twice. */
enum { LARGEST_BOX_MASK = 56 };

/* The pixels from ceil(left) to before ceil(right), where `map` is above the threshold. */
static Status cut_mask(Pool *pool, const Upsampling *map, float threshold, karat_box area,
                       karat_mask *mask)
{
    int left = (int)ceilf(area.left), top = (int)ceilf(area.top);
    int width = (int)fmaxf(ceilf(area.right) - (float)left, 0);
    int height = (int)fmaxf(ceilf(area.bottom) - (float)top, 0);
    uint8_t *pixels;
    float *row;
    Between *columns;
    TRY_ALLOCATE(pixels, pool_allocate(pool, height, width));
    TRY_ALLOCATE(row, pool_allocate(pool, width, sizeof *row));
    TRY(locate_columns(pool, map, left, width, &columns));
    for (int y = 0; y < height; y++) {
        upsample_row(map, columns, width, top + y, row);
        for (int x = 0; x < width; x++)
            pixels[(size_t)y * width + x] = row[x] > threshold;
    }
    *mask =
        (karat_mask){.left = left, .top = top, .width = width, .height = height, .pixels = pixels};
    return STATUS_OK;
}

/* The part of the photo that a map over the input can mark: a pixel of the map beyond the last
 * ones that pass, on each side. */
static karat_box reach_of(const Upsampling *map, Size input, const Detector *detector)
{
    int64_t left = map->width, top = map->height, right = -1, bottom = -1;
    for (int64_t y = 0; y < map->height; y++)
        for (int64_t x = 0; x < map->width; x++)
            if (map->values[y * map->width + x] > EVEN_ODDS) {
                left = min_int(left, x), right = max_int(right, x);
                top = min_int(top, y), bottom = y;
            }
    if (right < 0)
        return (karat_box){0};
    float across = (float)input.width / (float)map->width;
    float down = (float)input.height / (float)map->height;
    karat_box reach = {(float)(left - 1) * across, (float)(top - 1) * down,
                       (float)(right + 2) * across, (float)(bottom + 2) * down};
    return box_to_photo(&detector->placement, detector->photo, reach);
}

/* Along one axis, a map of `length` pixels spans the box, with one pixel of zeros on each side. */
static Sampling over_box(const Axis *axis, float low, float high, int64_t length)
{
    double from = to_photo(axis, low), step = (double)length / (to_photo(axis, high) - from);
    return (Sampling){.start = (0.5 - from) * step + 0.5, .step = step, .last = (double)length + 1};
}

static Status paste_into_box(Pool *pool, const Detector *detector, karat_box box, Upsampling *map)
{
    float *padded;
    int64_t width = map->width + 2, height = map->height + 2;
    TRY_ALLOCATE(padded, pool_allocate(pool, height * width, sizeof *padded));
    for (int64_t y = 0; y < map->height; y++)
        memcpy(padded + (y + 1) * width + 1, map->values + y * map->width,
               map->width * sizeof *padded);
    *map = (Upsampling){.values = padded,
                        .height = height,
                        .width = width,
                        .x = over_box(&detector->placement.x, box.left, box.right, map->width),
                        .y = over_box(&detector->placement.y, box.top, box.bottom, map->height)};
    return STATUS_OK;
}

static Status make_mask(karat_vision *vision, size_t index, karat_mask *mask)
{
    const Detector *detector = vision->state;
    const Extras *extras = &detector->extras;
    Pool *pool = &vision->mask_pool;
    Size input = vision->format.size;
    int64_t height = extras->masks->shape.dims[2], width = extras->masks->shape.dims[3];
    Upsampling map = map_over_input(&detector->placement, input, height, width);
    karat_box box = vision->findings[index].box;

    if (extras->kind == EXTRA_MASK_WEIGHTS) {
        float *logits;
        TRY_ALLOCATE(logits, pool_allocate(pool, height * width, sizeof *logits));
        mix_prototypes(detector->numbers + index * extras->count, detector->masks, extras->count,
                       height * width, logits);
        map.values = logits;
        return cut_mask(pool, &map, 0, box, mask);
    }
    map.values = detector->masks + detector->sources[index].row * height * width;
    if (max_int(height, width) > LARGEST_BOX_MASK ||
        (height == input.height && width == input.width))
        return cut_mask(pool, &map, EVEN_ODDS, reach_of(&map, input, detector), mask);
    TRY(paste_into_box(pool, detector, detector->sources[index].box, &map));
    box.left = floorf(box.left), box.top = floorf(box.top);
    return cut_mask(pool, &map, EVEN_ODDS, box, mask);
}

karat_status karat_vision_mask(karat_vision *vision, size_t index, const karat_mask **mask)
{
    *mask = NULL;
    if (!(vision->gives & KARAT_GIVES_MASKS) || index >= vision->finding_count)
        return KARAT_OK;
    pool_free(&vision->mask_pool);
    Status status = make_mask(vision, index, &vision->mask);
    *mask = status == STATUS_OK ? &vision->mask : NULL;
    return (karat_status)status;
}
