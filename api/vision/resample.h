#ifndef KARAT_API_VISION_RESAMPLE_H
#define KARAT_API_VISION_RESAMPLE_H

#include "api/vision/placement.h"
#include "core/error.h"

/* Draws the photo, whose samples have 8 or 16 `bits`, on `canvas`, which is packed RGB of `size`.
 * The values keep their range, and the padding is left as it is. */
Status resample(const karat_image *photo, int bits, const Placement *placement, uint16_t *canvas,
                Size size);

#endif
