/* DARK decoding (Zhang et al., 2020): the peak of a heatmap, to a fraction of a pixel.
 *
 * The model was trained to draw a Gaussian around the keypoint, and the logarithm L of a Gaussian
 * is a paraboloid. From the largest pixel m, one step of Newton's method reaches its top:
 *
 *     peak = m - inverse(Hessian of L at m) * (gradient of L at m)
 *
 * Derivatives magnify noise, so the heatmap is blurred first. A blurred Gaussian is still one. */
#include "api/vision/pose/heatmap.h"

#include <math.h>

#include "core/tensor.h"

/* The blur of ViTPose's own evaluation: 11 taps, as wide as the Gaussians it was trained on. */
enum { BLUR_RADIUS = 5 };
#define BLUR_SIGMA 2.0
#define LEAST_VALUE 1e-3 /* keeps the logarithm finite */

/* L at the nearest pixel to (x, y). The blur sees zeros beyond the edges. */
static double log_blurred(const Heatmap *map, const double *taps, int64_t x, int64_t y)
{
    x = min_int(max_int(x, 0), map->width - 1);
    y = min_int(max_int(y, 0), map->height - 1);
    double sum = 0, total = 0;
    for (int64_t dy = -BLUR_RADIUS; dy <= BLUR_RADIUS; dy++)
        for (int64_t dx = -BLUR_RADIUS; dx <= BLUR_RADIUS; dx++) {
            double weight = taps[BLUR_RADIUS + dy] * taps[BLUR_RADIUS + dx];
            total += weight;
            if (y + dy >= 0 && y + dy < map->height && x + dx >= 0 && x + dx < map->width)
                sum += weight * map->values[(y + dy) * map->width + x + dx];
        }
    return log(fmax(sum / total, LEAST_VALUE));
}

static void refine(const Heatmap *map, int64_t x, int64_t y, karat_keypoint *peak)
{
    double taps[2 * BLUR_RADIUS + 1];
    for (int i = -BLUR_RADIUS; i <= BLUR_RADIUS; i++)
        taps[BLUR_RADIUS + i] = exp(-i * i / (2 * BLUR_SIGMA * BLUR_SIGMA));

    double l[3][3]; /* L around m, which is l[1][1] */
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            l[row][column] = log_blurred(map, taps, x + column - 1, y + row - 1);

    double dx = (l[1][2] - l[1][0]) / 2, dy = (l[2][1] - l[0][1]) / 2;
    double dxx = l[1][2] - 2 * l[1][1] + l[1][0], dyy = l[2][1] - 2 * l[1][1] + l[0][1];
    double dxy = (l[2][2] - 2 * l[1][1] + l[0][0] - dxx - dyy) / 2;
    double determinant = dxx * dyy - dxy * dxy;
    double step_x = (dyy * dx - dxy * dy) / determinant;
    double step_y = (dxx * dy - dxy * dx) / determinant;

    /* Where the heatmap is no hill, the step leads nowhere: keep the largest pixel. */
    if (dxx < 0 && determinant > 0 && fabs(step_x) <= BLUR_RADIUS && fabs(step_y) <= BLUR_RADIUS) {
        peak->x -= (float)step_x;
        peak->y -= (float)step_y;
    }
}

karat_keypoint find_peak(const Heatmap *heatmap)
{
    int64_t best = 0;
    float largest = -INFINITY;
    for (int64_t i = 0; i < heatmap->height * heatmap->width; i++)
        if (heatmap->values[i] > largest) {
            largest = heatmap->values[i];
            best = i;
        }
    int64_t x = best % heatmap->width, y = best / heatmap->width;
    karat_keypoint peak = {(float)x, (float)y, largest};
    refine(heatmap, x, y, &peak);
    return peak;
}
