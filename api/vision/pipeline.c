#include "api/vision/pipeline.h"

#include <math.h>
#include <string.h>

/* ---- Setting up */

bool declares_task(const karat_model *model, const char *task)
{
    const char *declared = karat_model_metadata(model, "task");
    return declared && strcmp(declared, task) == 0;
}

static const karat_value_info *find_image_input(const karat_model *model)
{
    for (size_t i = 0; i < karat_model_input_count(model); i++)
        if (could_take_image(karat_model_input(model, i)) &&
            !is_side_input(karat_model_input(model, i)->name))
            return karat_model_input(model, i);
    return NULL;
}

/* Ultralytics records the size that a model was exported for, as "[height, width]". */
static Size recorded_size(const karat_model *model, Size otherwise)
{
    const karat_setting recorded = {"imgsz", karat_model_metadata(model, "imgsz")};
    double sides[2] = {0, 0};
    int count = 0;
    if (!recorded.value ||
        setting_numbers((Settings){&recorded, 1}, "imgsz", "[], ", 2, sides, &count) != STATUS_OK)
        return otherwise;
    double height = sides[0], width = sides[count == 2];
    bool fits = fmin(height, width) >= 1 && fmax(height, width) <= LARGEST_SIDE;
    return fits ? (Size){.width = (int)width, .height = (int)height} : otherwise;
}

Status pipeline_connect(karat_vision *vision, Settings settings, Size open_size)
{
    const karat_value_info *input = find_image_input(vision->model);
    if (!input)
        return fail(STATUS_BAD_INPUT, "no input of the model takes an image");
    vision->input_name = input->name;
    TRY(choose_format(input, settings, recorded_size(vision->model, open_size), &vision->format));
    TRY(find_side_inputs(vision->session, &vision->side_inputs));

    const char *chosen = setting_text(settings, "tensor");
    vision->output_count = chosen ? 1 : karat_model_output_count(vision->model);
    REQUIRE(vision->output_count > 0, "the model has no outputs");
    TRY_ALLOCATE(vision->outputs,
                 pool_allocate(&vision->pool, vision->output_count, sizeof(Output)));
    if (chosen) {
        TRY_ALLOCATE(vision->outputs->name, pool_string(&vision->pool, chosen, strlen(chosen)));
        return pipeline_keep_outputs(vision, vision->outputs, NULL);
    }
    for (size_t i = 0; i < vision->output_count; i++)
        vision->outputs[i].name = karat_model_output(vision->model, i)->name;
    return (Status)karat_session_select_outputs(vision->session, NULL, 0);
}

Status pipeline_keep_outputs(karat_vision *vision, const Output *first, const Output *second)
{
    const Output kept[] = {*first, second ? *second : *first};
    const char *names[] = {kept[0].name, kept[1].name};
    vision->output_count = second ? 2 : 1;
    memcpy(vision->outputs, kept, vision->output_count * sizeof *kept);
    return (Status)karat_session_select_outputs(vision->session, names, vision->output_count);
}

static bool take_declared_shape(const karat_model *model, int last_axis, Output *output)
{
    for (size_t i = 0; i < karat_model_output_count(model); i++) {
        const karat_value_info *declared = karat_model_output(model, i);
        if (strcmp(declared->name, output->name) != 0)
            continue;
        if (declared->rank < 1 || declared->rank > MAX_RANK || declared->type == KARAT_UNDEFINED)
            return false;
        output->is_integer = !karat_type_is_float(declared->type);
        output->shape.rank = declared->rank;
        for (int axis = 0; axis < declared->rank; axis++) {
            if (declared->dims[axis] < 1 && axis <= last_axis && (axis > 0 || declared->rank == 1))
                return false;
            output->shape.dims[axis] = max_int(declared->dims[axis], 1);
        }
        return shape_check(&output->shape) == STATUS_OK;
    }
    return false;
}

Status pipeline_learn_shapes(karat_vision *vision, int last_axis)
{
    bool known = true;
    for (size_t i = 0; i < vision->output_count && known; i++)
        known = take_declared_shape(vision->model, last_axis, &vision->outputs[i]);
    return known ? STATUS_OK : pipeline_run_blank(vision);
}

Status pipeline_run_blank(karat_vision *vision)
{
    TRY(choose_recipe(&vision->format, (Settings){0}, PRESET_UNIT, &vision->recipe));
    const karat_image grey = {.pixels = (const uint8_t[]){114, 114, 114}, .width = 1, .height = 1};
    Placement placement;
    return pipeline_run_photo(vision, &grey, &placement);
}

Status pipeline_name_classes(karat_vision *vision, size_t class_count, const Labels *usual)
{
    TRY(labels_complete(&vision->pool, class_count, usual, &vision->labels));
    SUMMARISE(vision, "%zu class%s ", class_count, class_count == 1 ? "" : "es");
    if (vision->labels.source)
        SUMMARISE(vision, "named from %s; ", vision->labels.source);
    else
        SUMMARISE(vision, "(--labels names them); ");
    return STATUS_OK;
}

/* ---- Running */

Status pipeline_begin(karat_vision *vision, karat_task task, const karat_image *photo)
{
    if (vision->task != task)
        return fail(STATUS_BAD_INPUT, "this karat_vision was made for another task");
    pipeline_forget_photo(vision);
    return check_image(photo, vision->recipe.bits);
}

void pipeline_forget_photo(karat_vision *vision)
{
    karat_tensor_free(vision->held);
    vision->held = NULL;
    pool_free(&vision->mask_pool);
    pool_free(&vision->results);
    vision->finding_count = vision->pose_count = 0;
    *vision->warning = '\0';
}

static Status read_output(karat_vision *vision, const karat_tensor *tensor, Output *output)
{
    karat_type type = karat_tensor_type(tensor);
    if (karat_type_size(type) == 0)
        return fail(STATUS_BAD_INPUT, "output \"%s\" is not a tensor", output->name);
    output->is_integer = !karat_type_is_float(type);
    output->shape.rank = karat_tensor_rank(tensor);
    for (int axis = 0; axis < output->shape.rank; axis++)
        output->shape.dims[axis] = karat_tensor_dims(tensor)[axis];
    output->tensor = tensor;
    output->values = karat_tensor_data(tensor);
    if (type == KARAT_FLOAT32)
        return STATUS_OK;

    float *floats;
    int64_t count = karat_tensor_count(tensor);
    TRY_ALLOCATE(floats, pool_allocate(&vision->results, count, sizeof(float)));
    convert_elements(TYPE_FLOAT32, floats, (Type)type, karat_tensor_data(tensor), count);
    output->values = floats;
    return STATUS_OK;
}

Status pipeline_run(karat_vision *vision, const karat_image *photo, const Placement *placements,
                    size_t count)
{
    karat_session *session = vision->session;
    TRY(feed_side_inputs(session, &vision->side_inputs, vision->format.size));
    karat_tensor *input;
    TRY(make_input(&vision->format, &vision->recipe, photo, placements, count, &input));
    Status status = (Status)karat_session_set_input(session, vision->input_name, input);
    karat_tensor_free(input);
    TRY(status);
    TRY((Status)karat_session_run(session));

    for (size_t i = 0; i < vision->output_count; i++) {
        const char *name = karat_session_output_name(session, i);
        if (!name || strcmp(name, vision->outputs[i].name) != 0)
            return fail(STATUS_BAD_INPUT, "the session's outputs were selected anew");
        TRY(read_output(vision, karat_session_output(session, i), &vision->outputs[i]));
    }
    return STATUS_OK;
}

Status pipeline_run_photo(karat_vision *vision, const karat_image *photo, Placement *placement)
{
    vision->format.size = size_for_photo(&vision->format, &vision->recipe, image_size(photo));
    *placement = place_photo(image_size(photo), vision->format.size, vision->recipe.fit);
    return pipeline_run(vision, photo, placement, 1);
}

Status pipeline_hold_values(karat_vision *vision, const Output *output, const float **values)
{
    *values = output->values;
    if (output->values != karat_tensor_data(output->tensor)) /* converted, into `results` */
        return STATUS_OK;
    TRY((Status)karat_tensor_keep(output->tensor, &vision->held));
    *values = karat_tensor_data(vision->held);
    return STATUS_OK;
}

int64_t count_nans(const Output *output)
{
    enum { CHUNK = 1 << 30 }; /* so that 32-bit counters serve, which vectorise as floats do */
    int64_t total = 0, count = shape_count(&output->shape);
    for (int64_t start = 0; start < count; start += CHUNK) {
        const float *values = output->values + start;
        int length = (int)min_int(count - start, CHUNK), nans = 0;
#pragma omp simd reduction(+ : nans)
        for (int i = 0; i < length; i++)
            nans += isnan(values[i]) != 0;
        total += nans;
    }
    return total;
}
