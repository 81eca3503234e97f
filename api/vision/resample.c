/* Bilinear resizing. A sample at position p is a weighted mean of the pixels i near it:
 *
 *     weight(i) = 1 - |i - p| / radius
 *
 * A radius of 1 is OpenCV's INTER_LINEAR, which the YOLOs are trained with. To antialias, as for
 * classifiers, the radius grows to the step between samples. Both round the result. Pillow
 * antialiases too, but also rounds between the two axes, which can move DETR's scores by 0.05. */
#include "api/vision/resample.h"

#include <math.h>

#include "core/memory.h"

typedef struct {
    int first, count;
    float *weights;
} Taps;

/* The taps of each of the axis's samples, on a photo of `length` pixels. */
static Status find_taps(Pool *pool, const Axis *axis, int length, bool antialias, Taps **result)
{
    double radius = antialias ? fmax(axis->step, 1) : 1;
    TRY_ALLOCATE(*result, pool_allocate(pool, axis->count, sizeof(Taps)));
    for (int sample = 0; sample < axis->count; sample++) {
        double position = axis->start + (axis->first + sample) * axis->step;
        position = fmin(fmax(position, -0.5), length - 0.5);
        Taps *taps = *result + sample;
        taps->first = (int)fmax(floor(position - radius) + 1, 0);
        taps->count = (int)fmin(ceil(position + radius), length) - taps->first;
        TRY_ALLOCATE(taps->weights, pool_allocate(pool, taps->count, sizeof(float)));

        double total = 0;
        for (int i = 0; i < taps->count; i++)
            total += radius - fabs(taps->first + i - position);
        for (int i = 0; i < taps->count; i++)
            taps->weights[i] = (float)((radius - fabs(taps->first + i - position)) / total);
    }
    return STATUS_OK;
}

/* Mixes the photo's rows into one, over the columns from `begin` to `end`. */
static void mix_rows(const karat_image *photo, int bits, const Taps *down, int begin, int end,
                     float *mixed)
{
    size_t row_bytes = photo->row_bytes ? photo->row_bytes : 3 * (size_t)photo->width * bits / 8;
    size_t first = 3 * (size_t)begin, last = 3 * (size_t)end;
    for (int tap = 0; tap < down->count; tap++) {
        const uint8_t *row = photo->pixels + (down->first + tap) * row_bytes;
        float weight = down->weights[tap], kept = tap > 0;
        if (bits == 16) {
            for (size_t i = first; i < last; i++)
                mixed[i] =
                    kept * mixed[i] + weight * (float)((const uint16_t *)(const void *)row)[i];
            continue;
        }
#pragma omp simd
        for (size_t i = first; i < last; i++)
            mixed[i] = kept * mixed[i] + weight * (float)row[i];
    }
}

static void mix_columns(const float *mixed, const Taps *across, uint16_t *pixel)
{
    const float *source = mixed + 3 * (size_t)across->first;
    float red = 0.5F, green = 0.5F, blue = 0.5F; /* so that truncation rounds */
    for (int tap = 0; tap < across->count; tap++, source += 3) {
        red += across->weights[tap] * source[0];
        green += across->weights[tap] * source[1];
        blue += across->weights[tap] * source[2];
    }
    pixel[0] = (uint16_t)(int)red;
    pixel[1] = (uint16_t)(int)green;
    pixel[2] = (uint16_t)(int)blue;
}

/* The part of the canvas that the photo covers, and the taps of its columns and rows. */
typedef struct {
    uint16_t *samples;
    size_t row_step;
    Size size;
    Taps *across, *down;
} Target;

static void mix_down_then_across(const karat_image *photo, int bits, Target target, float *mixed)
{
    const Taps *first = target.across, *last = first + target.size.width - 1;
    for (int row = 0; row < target.size.height; row++) {
        mix_rows(photo, bits, &target.down[row], first->first, last->first + last->count, mixed);
        uint16_t *pixel = target.samples + row * target.row_step;
        for (const Taps *taps = first; taps <= last; taps++, pixel += 3)
            mix_columns(mixed, taps, pixel);
    }
}

/* Each of the photo's rows is resized once, into a ring that holds those still needed. */
static Status mix_across_then_down(Pool *pool, const karat_image *photo, int bits, Target target,
                                   float *mixed)
{
    int depth = 1, next = 0;
    for (int row = 0; row < target.size.height; row++)
        depth = target.down[row].count > depth ? target.down[row].count : depth;
    size_t samples = 3 * (size_t)target.size.width;
    uint16_t *ring;
    float *sums;
    TRY_ALLOCATE(ring, pool_allocate(pool, depth, samples * sizeof *ring));
    TRY_ALLOCATE(sums, pool_allocate(pool, samples, sizeof *sums));

    for (int row = 0; row < target.size.height; row++) {
        const Taps *down = &target.down[row];
        for (; next < down->first + down->count; next++) {
            const Taps alone = {.first = next, .count = 1, .weights = &(float){1}};
            mix_rows(photo, bits, &alone, 0, photo->width, mixed);
            uint16_t *pixel = ring + next % depth * samples;
            for (int column = 0; column < target.size.width; column++, pixel += 3)
                mix_columns(mixed, &target.across[column], pixel);
        }
        for (size_t i = 0; i < samples; i++)
            sums[i] = 0.5F;
        for (int tap = 0; tap < down->count; tap++) {
            const uint16_t *resized = ring + (down->first + tap) % depth * samples;
#pragma omp simd
            for (size_t i = 0; i < samples; i++)
                sums[i] += down->weights[tap] * (float)resized[i];
        }
        for (size_t i = 0; i < samples; i++)
            target.samples[row * target.row_step + i] = (uint16_t)(int)sums[i];
    }
    return STATUS_OK;
}

static Status resample_in(Pool *pool, const karat_image *photo, int bits,
                          const Placement *placement, uint16_t *canvas, Size size)
{
    const Axis *x = &placement->x, *y = &placement->y;
    Target target = {.samples = canvas + 3 * ((size_t)y->first * size.width + x->first),
                     .row_step = 3 * (size_t)size.width,
                     .size = {.width = x->count, .height = y->count}};
    bool antialias = placement->filter != FILTER_OPENCV;
    float *mixed;
    TRY(find_taps(pool, x, photo->width, antialias, &target.across));
    TRY(find_taps(pool, y, photo->height, antialias, &target.down));
    TRY_ALLOCATE(mixed, pool_allocate(pool, photo->width, 3 * sizeof(float)));
    if (placement->filter == FILTER_PILLOW)
        return mix_across_then_down(pool, photo, bits, target, mixed);
    mix_down_then_across(photo, bits, target, mixed);
    return STATUS_OK;
}

Status resample(const karat_image *photo, int bits, const Placement *placement, uint16_t *canvas,
                Size size)
{
    if (placement->x.count == 0 || placement->y.count == 0)
        return STATUS_OK;
    Pool pool = {0};
    Status status = resample_in(&pool, photo, bits, placement, canvas, size);
    pool_free(&pool);
    return status;
}
