/* Which image of a data set each photo is. No two photos get the same one. */
#ifndef KARAT_TOOLS_FORMATS_COCO_IDS_H
#define KARAT_TOOLS_FORMATS_COCO_IDS_H

#include <jansson.h>

#include "tools/cli/text.h"

/* A list with an item for each path: one of `images`, which are those of COCO annotations; null if
 * the photo is none of them; or a string that says why it cannot be told. */
json_t *match_images(const json_t *images, Strings paths);

/* The same without annotations: 000000000139.jpg is {"id": 139}, and cat.jpg is {"id": "cat"}.
 * Photos that would share an id have their paths instead. */
json_t *invent_images(Strings paths);

/* An id of either kind as a key, for free(). */
char *id_text(const json_t *id);

#endif
