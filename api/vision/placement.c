/* Letterbox: scale the photo until it just fits the input, and pad the rest.
 *
 *     scale    = min(input width / photo width, input height / photo height)
 *     offset   = half the room left over, or 0
 *     in input = in photo * scale + offset
 *     in photo = (in input - offset) / scale
 *
 * A 600x400 photo on a 640x640 input has scale 1.067, becomes 640x427, and starts 106 rows down. */
#include "api/vision/placement.h"

/* The context that ViTPose was trained to see around a person's box. */
#define REGION_MARGIN 1.25

/* The photo's `photo` pixels become `scaled` pixels, the first of them at `offset`. Both span the
 * same interval, so that their pixels' centres lie half a pixel inside its ends. */
static Axis place_axis(int photo, int input, double scale, double scaled, double offset)
{
    double step = photo / scaled;
    double first = fmax(offset, 0), end = fmin(offset + scaled, input);
    return (Axis){.first = (int)first,
                  .count = (int)(end - first),
                  .start = (0.5 - offset) * step - 0.5,
                  .step = step,
                  .scale = scale,
                  .offset = offset};
}

static Axis letterbox_axis(int photo, int input, double scale, Fit fit)
{
    double scaled = fmax(1, fit.round_down ? floor(photo * scale) : rint(photo * scale));
    double offset = fit.kind == FIT_CENTRE ? floor((input - scaled) / 2) : 0;
    return place_axis(photo, input, scale, scaled, offset);
}

static Axis crop_axis(int photo, int input, double scale)
{
    double scaled = floor(photo * scale + 1e-6); /* the shorter side must not lose a pixel */
    return place_axis(photo, input, scale, scaled, -rint((scaled - input) / 2));
}

Placement place_photo(Size photo, Size input, Fit fit)
{
    double across = (double)input.width / photo.width, down = (double)input.height / photo.height;
    if (fit.kind == FIT_STRETCH)
        return (Placement){.x = place_axis(photo.width, input.width, across, input.width, 0),
                           .y = place_axis(photo.height, input.height, down, input.height, 0),
                           .filter = fit.filter};
    if (fit.kind == FIT_CROP) {
        double scale = fmax(across, down) / fit.crop;
        return (Placement){.x = crop_axis(photo.width, input.width, scale),
                           .y = crop_axis(photo.height, input.height, scale),
                           .filter = FILTER_ANTIALIASED};
    }
    double scale = fmin(across, down);
    return (Placement){.x = letterbox_axis(photo.width, input.width, scale, fit),
                       .y = letterbox_axis(photo.height, input.height, scale, fit),
                       .filter = fit.filter};
}

/* Unbiased data processing (UDP) measures from the first pixel's centre to the last one's: `input`
 * pixels span input - 1 steps. The same rule takes a heatmap of any size back to the photo. */
static Axis region_axis(int photo, int input, double centre, double length)
{
    double start = centre - length / 2, step = length / fmax(input - 1, 1);
    double first = clamp(ceil(-start / step), input);
    double end = clamp(floor((photo - 1 - start) / step) + 1, input);
    return (Axis){.first = (int)first,
                  .count = (int)fmax(end - first, 0),
                  .start = start,
                  .step = step,
                  .scale = 1 / step,
                  .offset = -start / step};
}

Placement place_region(Size photo, Size input, karat_box box)
{
    double width = (double)box.right - box.left, height = (double)box.bottom - box.top;
    double aspect = (double)input.width / input.height;
    double region_width = fmax(width, height * aspect) * REGION_MARGIN;
    return (Placement){
        .x = region_axis(photo.width, input.width, box.left + width / 2, region_width),
        .y = region_axis(photo.height, input.height, box.top + height / 2, region_width / aspect)};
}

karat_box box_to_photo(const Placement *placement, Size photo, karat_box box)
{
    return (karat_box){(float)clamp(to_photo(&placement->x, box.left), photo.width),
                       (float)clamp(to_photo(&placement->y, box.top), photo.height),
                       (float)clamp(to_photo(&placement->x, box.right), photo.width),
                       (float)clamp(to_photo(&placement->y, box.bottom), photo.height)};
}
