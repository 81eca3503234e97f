#ifndef KARAT_API_VISION_SIDE_INPUTS_H
#define KARAT_API_VISION_SIDE_INPUTS_H

#include "api/vision/placement.h"
#include "core/error.h"

bool is_side_input(const char *name);

/* Those that the model has and the caller has not fed. */
typedef struct {
    const karat_value_info *mask, *sizes;
    Size fed_for;
} SideInputs;

Status find_side_inputs(const karat_session *session, SideInputs *inputs);

/* `input` is the size of the image input, which may change from one photo to the next. */
Status feed_side_inputs(karat_session *session, SideInputs *inputs, Size input);

#endif
