#ifndef KARAT_API_VISION_SIDE_INPUTS_H
#define KARAT_API_VISION_SIDE_INPUTS_H

#include "api/vision/placement.h"
#include "core/error.h"

bool is_side_input(const char *name);

/* Feeds those that the model has, unless the caller has. `input` is the size of the image input. */
Status feed_side_inputs(karat_session *session, Size input);

#endif
