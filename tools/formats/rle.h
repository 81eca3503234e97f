/* Masks in COCO's compressed run-length encoding, which pycocotools.mask.decode reads. */
#ifndef KARAT_TOOLS_FORMATS_RLE_H
#define KARAT_TOOLS_FORMATS_RLE_H

#include <jansson.h>
#include <karat.h>
#include <stdbool.h>

/* If the finding has a mask, sets `key` to {"size": [height, width], "counts": "..."}. */
bool add_rle(json_t *object, const char *key, karat_vision *vision, size_t index,
             const karat_image *photo);

#endif
