/* Resize: stretches a tensor along any of its axes. Upsample is its older name.
 *
 * Each output has a coordinate in the input, and takes the nearest pixel there, or a linear or
 * cubic mix of those around it. The axes do not depend on each other, so prepare makes a table of
 * pixels and weights for each (resize_axis.c), and the kernel only multiplies them out. For an
 * image:
 *
 *     y[r, c] = sum over taps s and t of  row_weight[r, s] * column_weight[c, t]
 *                                         * x[row_index[r, s], column_index[c, t]] */
#include "ops/nn/resize.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/interruption.h"
#include "ops/nn/cost.h"
#include "ops/nn/window.h"

/* ---- The arithmetic. A task is one output row, along the last axis. */

static bool is_outside(const ResizeAxis *axis, int64_t output)
{
    return axis->outside && axis->outside[output];
}

/* Finds a row's position along the other axes. Returns false if a crop puts it outside the input.
 */
static bool locate_row(const Call *call, int64_t row, int64_t *position)
{
    const Resize *resize = call->state;
    position_of(row, call->out[0].shape.dims, resize->rank - 1, position);
    for (int axis = 0; axis < resize->rank - 1; axis++)
        if (is_outside(&resize->axes[axis], position[axis]))
            return false;
    return true;
}

/* A row of the input that an output row reads. */
typedef struct {
    int64_t start;
    double weight;
} SourceRow;

/* `taps` chooses one tap along each axis but the last. */
static SourceRow source_row(const Resize *resize, const int64_t *position, const int64_t *taps)
{
    SourceRow source = {.start = 0, .weight = 1};
    for (int i = 0; i < resize->rank - 1; i++) {
        const ResizeAxis *axis = &resize->axes[i];
        int64_t entry = position[i] * axis->taps + taps[i];
        source.start = (source.start + axis->index[entry]) * resize->axes[i + 1].input;
        source.weight *= axis->weight[entry];
    }
    return source;
}

/* Only moves elements, so it serves every type. */
static void nearest_kernel(const Call *call, Tasks tasks)
{
    const Resize *resize = call->state;
    const ResizeAxis *columns = &resize->axes[resize->rank - 1];
    int64_t size = (int64_t)type_size(call->in[0]->type);
    char extrapolated[sizeof(double)];
    convert_elements(call->in[0]->type, extrapolated, TYPE_FLOAT64, &resize->extrapolation_value,
                     1);

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t position[MAX_RANK], taps[MAX_RANK] = {0};
        bool inside = locate_row(call, row, position);
        const char *x =
            (const char *)call->in[0]->data + source_row(resize, position, taps).start * size;
        char *y = (char *)call->out[0].data + row * columns->output * size;
        for (int64_t o = 0; o < columns->output; o++)
            memcpy(y + o * size,
                   inside && !is_outside(columns, o) ? x + columns->index[o] * size : extrapolated,
                   (size_t)size);
    }
}

/* Adds `row_weight` times the resized row `x` to `y`. Taps of weight zero are skipped, so that an
 * infinity does not turn its neighbours into NaN. */
static void add_resized_row(const ResizeAxis *columns, const double *x, double row_weight,
                            double *y)
{
    if (row_weight == 0)
        return;
    for (int64_t o = 0; o < columns->output; o++) {
        double sum = 0;
        for (int64_t entry = o * columns->taps; entry < (o + 1) * columns->taps; entry++)
            if (columns->weight[entry] != 0)
                sum += columns->weight[entry] * x[columns->index[entry]];
        y[o] += row_weight * sum;
    }
}

static void mixing_kernel(const Call *call, Tasks tasks)
{
    const Resize *resize = call->state;
    const ResizeAxis *columns = &resize->axes[resize->rank - 1];
    bool integers = !type_is_float(call->in[0]->type);
    int64_t tap_counts[MAX_RANK];
    for (int axis = 0; axis < resize->rank; axis++)
        tap_counts[axis] = resize->axes[axis].taps;

    for (int64_t row = tasks.begin; row < tasks.end; row++) {
        int64_t position[MAX_RANK], taps[MAX_RANK] = {0};
        bool inside = locate_row(call, row, position);
        double *y = output_reals(call, 0) + row * columns->output;

        memset(y, 0, (size_t)columns->output * sizeof *y);
        int64_t turn = 0, cycles = columns->output * columns->taps;
        do {
            SourceRow source = source_row(resize, position, taps);
            add_resized_row(columns, input_reals(call, 0) + source.start, source.weight, y);
        } while (position_next(taps, tap_counts, resize->rank - 1) &&
                 !must_stop_at(call, turn++, cycles));

        for (int64_t o = 0; o < columns->output; o++)
            if (!inside || is_outside(columns, o))
                y[o] = resize->extrapolation_value;
            else if (integers)
                y[o] = rint(y[o]);
    }
}

/* ---- The size of the output */

/* What the node asks for. Its lists have an entry for each of `axes`; other axes stay as they are.
 */
typedef struct {
    ResizeMethod method;
    int axes[MAX_RANK], axis_count;
    Stretch stretches[MAX_RANK]; /* by axis of the tensor */
    Shape output;
} Request;

static Status start_request(Call *call, Request *request)
{
    TRY(expect_rank(call->in[0], 1, MAX_RANK, "the input"));
    *request = (Request){.output = call->in[0]->shape};
    int rank = request->output.rank;
    for (int axis = 0; axis < rank; axis++) {
        request->axes[axis] = axis;
        request->stretches[axis] = (Stretch){.to = 1, .from = 1, .crop_end = 1};
    }

    IntList axes = attribute_ints(call, "axes");
    REQUIRE(axes.count <= rank, "axes has %" PRId64 " values, and the input %d axes", axes.count,
            rank);
    request->axis_count = axes.count ? (int)axes.count : rank;
    bool seen[MAX_RANK] = {false};
    for (int i = 0; i < axes.count; i++) {
        TRY(resolve_axis(axes.values[i], rank, &request->axes[i]));
        REQUIRE(!seen[request->axes[i]], "axes names axis %d twice", request->axes[i]);
        seen[request->axes[i]] = true;
    }
    return STATUS_OK;
}

static Status apply_scale(Request *request, int axis, double scale)
{
    double size = (double)request->output.dims[axis] * scale;
    REQUIRE(scale > 0 && size <= (double)MAX_ELEMENTS, "the scale of axis %d is %g", axis, scale);

    /* The product is a float32, like the scale: 10 * 0.7 is then 7, and not just under. */
    if (size != floor(size))
        size = round_to_type(TYPE_FLOAT32, size);
    request->output.dims[axis] = (int64_t)size;
    request->stretches[axis].to = scale;
    request->stretches[axis].from_scales = true;
    return STATUS_OK;
}

static Status apply_scales(Call *call, int index, Request *request)
{
    const Tensor *scales = call->in[index];
    TRY(expect_type(scales, TYPES_FLOAT, "the scales"));
    TRY(expect_count(scales, request->axis_count, "the scales"));
    TRY(needs_data(call, index));
    for (int i = 0; i < request->axis_count; i++)
        TRY(apply_scale(request, request->axes[i], tensor_real(scales, i)));
    return STATUS_OK;
}

/* Gives all the chosen axes one scale: the least of those asked for, or the greatest. */
static Status keep_aspect_ratio(Request *request, const Shape *input, bool not_larger)
{
    Stretch common = request->stretches[request->axes[0]];
    for (int i = 1; i < request->axis_count; i++) {
        Stretch other = request->stretches[request->axes[i]];
        if ((other.to * common.from < common.to * other.from) == not_larger)
            common = other;
    }
    for (int i = 0; i < request->axis_count; i++) {
        int axis = request->axes[i];
        double size = floor((double)input->dims[axis] * common.to / common.from + 0.5);
        REQUIRE(size <= (double)MAX_ELEMENTS, "the aspect ratio cannot be kept along axis %d",
                axis);
        request->stretches[axis] = common;
        request->output.dims[axis] = (int64_t)size;
    }
    return STATUS_OK;
}

static Status apply_sizes(Call *call, int index, Request *request)
{
    IntList sizes;
    TRY(expect_count(call->in[index], request->axis_count, "the sizes"));
    TRY(input_ints(call, index, &sizes));
    for (int i = 0; i < request->axis_count; i++) {
        int axis = request->axes[i];
        request->stretches[axis].from = (double)request->output.dims[axis];
        request->stretches[axis].to = (double)sizes.values[i];
        request->output.dims[axis] = sizes.values[i];
    }
    TRY(shape_check(&request->output));

    enum { STRETCH, NOT_LARGER };
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    int policy;
    TRY(attribute_choice(call, "keep_aspect_ratio_policy", policies, &policy));
    return policy == STRETCH
               ? STATUS_OK
               : keep_aspect_ratio(request, &call->in[0]->shape, policy == NOT_LARGER);
}

/* The region holds all the beginnings, then all the ends. */
static Status apply_crop(Call *call, int index, Request *request)
{
    const Tensor *region = call->in[index];
    TRY(expect_type(region, TYPES_FLOAT, "the roi"));
    TRY(expect_count(region, 2 * (int64_t)request->axis_count, "the roi"));
    TRY(needs_data(call, index));
    for (int i = 0; i < request->axis_count; i++) {
        request->stretches[request->axes[i]].crop_begin = tensor_real(region, i);
        request->stretches[request->axes[i]].crop_end =
            tensor_real(region, request->axis_count + i);
    }
    return STATUS_OK;
}

/* ---- The operators */

static Status finish_request(Call *call, const Request *request)
{
    const Tensor *x = call->in[0];
    TRY(shape_check(&request->output));
    set_output(call, 0, x->type, &request->output);

    Resize *resize = call->state;
    resize->mode = request->method.mode;
    resize->rank = x->shape.rank;
    resize->extrapolation_value = attribute_float(call, "extrapolation_value", 0);
    if (shape_count(&request->output) == 0)
        return STATUS_OK;
    REQUIRE(tensor_count(x) > 0, "an empty input cannot be resized to %s",
            shape_text(&request->output).text);

    call->task_count = shape_product(&request->output, 0, resize->rank - 1);
    call->task_cost = 4 * request->output.dims[resize->rank - 1];
    for (int i = 0; i < resize->rank; i++) {
        ResizeAxis *axis = &resize->axes[i];
        *axis = (ResizeAxis){.input = x->shape.dims[i], .output = request->output.dims[i]};
        TRY(resize_build_axis(&request->method, &request->stretches[i], &call->pool, axis));
        call->task_cost = task_cost_of(axis->taps, call->task_cost);
    }
    if (resize->mode != RESIZE_NEAREST) {
        TRY(expect_type(x, TYPES_NUMBER, "an input that is interpolated"));
        call->elements = ELEMENTS_REAL;
        call->kernel = mixing_kernel;
    }
    return STATUS_OK;
}

static Status read_mode(Call *call, ResizeMode *mode)
{
    static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
    int choice = RESIZE_LINEAR;
    if (strcmp(attribute_string(call, "mode", ""), "bilinear") != 0) /* its name before opset 7 */
        TRY(attribute_choice(call, "mode", modes, &choice));
    *mode = (ResizeMode)choice;
    return STATUS_OK;
}

static Status read_method(Call *call, ResizeMethod *method)
{
    static const char *const transformations[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    int coordinates, rounding;
    TRY(attribute_choice(call, "coordinate_transformation_mode", transformations, &coordinates));
    TRY(attribute_choice(call, "nearest_mode", roundings, &rounding));
    *method = (ResizeMethod){.coordinates = (ResizeCoordinates)coordinates,
                             .rounding = (NearestRounding)rounding,
                             .cubic_a = attribute_float(call, "cubic_coeff_a", -0.75F),
                             .antialias = attribute_int(call, "antialias", 0),
                             .exclude_outside = attribute_int(call, "exclude_outside", 0)};
    return read_mode(call, &method->mode);
}

/* Opset 11 cannot leave these inputs out, so exporters pass empty ones. */
static bool is_given(const Call *call, int index)
{
    return optional_input(call, index) && tensor_count(call->in[index]) > 0;
}

static Status prepare_resize(Call *call)
{
    enum { ROI = 1, SCALES, SIZES };
    Request request;
    TRY(start_request(call, &request));
    TRY(read_method(call, &request.method));

    REQUIRE(is_given(call, SCALES) != is_given(call, SIZES),
            "exactly one of the scales and the sizes must be given");
    TRY(is_given(call, SCALES) ? apply_scales(call, SCALES, &request)
                               : apply_sizes(call, SIZES, &request));
    if (request.method.coordinates == COORDINATES_TF_CROP_AND_RESIZE && is_given(call, ROI))
        TRY(apply_crop(call, ROI, &request));
    return finish_request(call, &request);
}

/* Upsample, and Resize at opset 10. The scales were two attributes, then one, then an input. */
static Status prepare_upsample(Call *call)
{
    Request request;
    TRY(start_request(call, &request));
    request.method.coordinates = COORDINATES_ASYMMETRIC;
    request.method.rounding = NEAREST_BEFORE_OPSET_11;
    TRY(read_mode(call, &request.method.mode));
    REQUIRE(request.method.mode != RESIZE_CUBIC,
            "the cubic mode needs Resize at opset 11 or later");

    FloatList scales = attribute_floats(call, "scales");
    if (optional_input(call, 1)) {
        TRY(apply_scales(call, 1, &request));
    } else if (has_attribute(call, "height_scale")) {
        TRY(expect_rank(call->in[0], 4, 4, "the input"));
        TRY(apply_scale(&request, 2, attribute_float(call, "height_scale", 1)));
        TRY(apply_scale(&request, 3, attribute_float(call, "width_scale", 1)));
    } else {
        REQUIRE(scales.count == request.axis_count, "there are %" PRId64 " scales for %d axes",
                scales.count, request.axis_count);
        for (int i = 0; i < request.axis_count; i++)
            TRY(apply_scale(&request, request.axes[i], scales.values[i]));
    }
    return finish_request(call, &request);
}

#define RESIZE_OPERATOR(op_name, opset, most_inputs, prepare_function)                        \
    {                                                                                         \
        .name = (op_name), .since = (opset), .inputs = {1, (most_inputs)}, .outputs = {1, 1}, \
        .types = TYPES_TENSOR, .flags = OP_SETTINGS, .state_size = sizeof(Resize),            \
        .prepare = (prepare_function), .kernel = nearest_kernel                               \
    }

static const Operator operators[] = {
    RESIZE_OPERATOR("Upsample", 1, 2, prepare_upsample),
    RESIZE_OPERATOR("ResizeNearest", 1, 1, prepare_upsample), /* its name in Caffe2 */
    RESIZE_OPERATOR("Resize", 10, 2, prepare_upsample),
    RESIZE_OPERATOR("Resize", 11, 4, prepare_resize),
};
OPERATOR_FILE(resize, operators);
