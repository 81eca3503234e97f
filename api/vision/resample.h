#ifndef KARAT_API_VISION_RESAMPLE_H
#define KARAT_API_VISION_RESAMPLE_H

#include "api/vision/placement.h"
#include "core/error.h"

/* Draws the photo on `canvas`, which is packed RGB of `size`, and leaves the padding as it is. */
Status resample(const karat_image *photo, const Placement *placement, uint8_t *canvas, Size size);

#endif
