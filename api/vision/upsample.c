#include "api/vision/upsample.h"

#include <math.h>

static Sampling over_input(const Axis *axis, int input_length, int64_t map_length)
{
    double shrink = (double)map_length / input_length;
    /* Keep off the padding, where the map means nothing. */
    double first = floor(axis->first * shrink), end = ceil((axis->first + axis->count) * shrink);
    return (Sampling){.start = (0.5 - axis->start / axis->step) * shrink - 0.5,
                      .step = shrink / axis->step,
                      .first = first,
                      .last = fmin(end, (double)map_length) - 1};
}

Upsampling map_over_input(const Placement *placement, Size input, int64_t height, int64_t width)
{
    return (Upsampling){.height = height,
                        .width = width,
                        .x = over_input(&placement->x, input.width, width),
                        .y = over_input(&placement->y, input.height, height)};
}

static Between locate(Sampling axis, int pixel)
{
    double position = fmin(fmax(axis.start + pixel * axis.step, axis.first), axis.last);
    return (Between){(int64_t)floor(position), (int64_t)ceil(position),
                     (float)(position - floor(position))};
}

Status locate_columns(Pool *pool, const Upsampling *map, int left, int count, Between **columns)
{
    TRY_ALLOCATE(*columns, pool_allocate(pool, count, sizeof **columns));
    for (int x = 0; x < count; x++)
        (*columns)[x] = locate(map->x, left + x);
    return STATUS_OK;
}

static float mix(float before, float after, float share)
{
    return before == after ? before : before + (after - before) * share;
}

void upsample_row(const Upsampling *map, const Between *columns, int count, int y, float *row)
{
    Between down = locate(map->y, y);
    const float *above = map->values + down.before * map->width;
    const float *below = map->values + down.after * map->width;
    for (const Between *x = columns; x < columns + count; x++)
        *row++ = mix(mix(above[x->before], above[x->after], x->share),
                     mix(below[x->before], below[x->after], x->share), down.share);
}
