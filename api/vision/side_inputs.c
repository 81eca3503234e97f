/* Inputs that exports of DETR and its kin take beside the image.
 *
 *     pixel_mask          which pixels are not padding: all of them
 *     orig_target_sizes   the width and height by which to scale the boxes: the input's own */
#include "api/vision/side_inputs.h"

#include <string.h>

#include "api/internal.h"

bool is_side_input(const char *name)
{
    return strcmp(name, "pixel_mask") == 0 || strcmp(name, "orig_target_sizes") == 0;
}

static Status feed(karat_session *session, const karat_value_info *info, bool is_mask, Size input)
{
    int rank = is_mask ? 3 : 2;
    /* The model resizes the mask to its features, so one of any size serves. */
    int64_t dims[] = {1, is_mask ? input.height : 2, input.width};
    for (int axis = 0; axis < rank && info->rank == rank; axis++)
        dims[axis] = info->dims[axis] > 0 ? info->dims[axis] : dims[axis];

    karat_tensor *numbers, *converted = NULL;
    TRY((Status)karat_tensor_create(KARAT_INT32, rank, dims, &numbers));
    int32_t *values = karat_tensor_data(numbers);
    for (int64_t i = 0; i < karat_tensor_count(numbers); i++)
        values[i] = is_mask ? 1 : i % 2 ? input.height : input.width;
    karat_status status = karat_tensor_convert(numbers, info->type, &converted);
    if (status == KARAT_OK)
        status = karat_session_set_input(session, info->name, converted);
    karat_tensor_free(converted);
    karat_tensor_free(numbers);
    return (Status)status;
}

Status find_side_inputs(const karat_session *session, SideInputs *inputs)
{
    *inputs = (SideInputs){0};
    const karat_value_info *info;
    for (size_t i = 0; (info = karat_model_input(session->model, i)); i++) {
        int value;
        TRY(model_find_value(session->model, info->name, &value));
        if (is_side_input(info->name) && !session->feed_of[value])
            *(strcmp(info->name, "pixel_mask") == 0 ? &inputs->mask : &inputs->sizes) = info;
    }
    return STATUS_OK;
}

Status feed_side_inputs(karat_session *session, SideInputs *inputs, Size input)
{
    if (input.width == inputs->fed_for.width && input.height == inputs->fed_for.height)
        return STATUS_OK;
    inputs->fed_for = (Size){0};
    if (inputs->mask)
        TRY(feed(session, inputs->mask, true, input));
    if (inputs->sizes)
        TRY(feed(session, inputs->sizes, false, input));
    inputs->fed_for = input;
    return STATUS_OK;
}
