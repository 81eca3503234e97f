/* Bilinear resizing. A sample at position p is a weighted mean of the pixels i near it:
 *
 *     weight(i) = 1 - |i - p| / radius
 *
 * A radius of 1 is OpenCV's INTER_LINEAR, which detectors are trained with. Pillow's, used for
 * classifiers, antialiases: its radius grows to the step between samples. Both round the result. */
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

static Status resample_in(Pool *pool, const karat_image *photo, int bits,
                          const Placement *placement, uint16_t *canvas, Size size)
{
    const Axis *x = &placement->x, *y = &placement->y;
    Taps *across, *down;
    float *mixed;
    TRY(find_taps(pool, x, photo->width, placement->antialias, &across));
    TRY(find_taps(pool, y, photo->height, placement->antialias, &down));
    TRY_ALLOCATE(mixed, pool_allocate(pool, photo->width, 3 * sizeof(float)));

    const Taps *last = &across[x->count - 1];
    for (int row = 0; row < y->count; row++) {
        mix_rows(photo, bits, &down[row], across->first, last->first + last->count, mixed);
        uint16_t *pixel = canvas + 3 * ((size_t)(y->first + row) * size.width + x->first);
        for (int column = 0; column < x->count; column++, pixel += 3)
            mix_columns(mixed, &across[column], pixel);
    }
    return STATUS_OK;
}

Status resample(const karat_image *photo, int bits, const Placement *placement, uint16_t *canvas,
                Size size)
{
    if (placement->x.count == 0)
        return STATUS_OK;
    Pool pool = {0};
    Status status = resample_in(&pool, photo, bits, placement, canvas, size);
    pool_free(&pool);
    return status;
}
