/* CropAndResize (domain com.microsoft): TensorFlow's way to cut boxes out of images, and bring them
 * all to one size.
 *
 * A box is (top, left, bottom, right), where 0 is the centre of the first pixel and 1 that of the
 * last. The outer samples lie on its edges. One that is outside the image gives
 * extrapolation_value. */
#include <math.h>

#include "core/operator.h"
#include "ops/shape/indexing.h"

enum { BOXES = 1, IMAGE_INDICES, CROP_SIZE }; /* inputs */

typedef struct {
    bool nearest;
    double outside;
} Cropping;

/* Where sample `i` of `count` lies, along an axis of `length` pixels. This is in float32, since its
 * last bit decides whether a sample on the border is inside, and which pixel is nearest. */
static float coordinate(float start, float end, int64_t i, int64_t count, int64_t length)
{
    float last = (float)(length - 1);
    if (count == 1)
        return (float)(0.5 * (start + end) * last);
    if (i == 0 || i == count - 1)
        return (i == 0 ? start : end) * last;
    return start * last + (float)i * ((end - start) * last / (float)(count - 1));
}

static double between(double first, double second, double coordinate)
{
    return first + (second - first) * (coordinate - floor(coordinate));
}

static double sample(const Cropping *cropping, const double *plane, const Shape *images, double y,
                     double x)
{
    int64_t height = images->dims[2], width = images->dims[3];
    if (!(y >= 0 && y <= (double)(height - 1) && x >= 0 && x <= (double)(width - 1)))
        return cropping->outside;
    if (cropping->nearest)
        return plane[(int64_t)round(y) * width + (int64_t)round(x)];
    const double *above = plane + (int64_t)y * width, *below = plane + (int64_t)ceil(y) * width;
    int64_t left = (int64_t)x, right = (int64_t)ceil(x);
    return between(between(above[left], above[right], x), between(below[left], below[right], x), y);
}

/* A task is one channel of one box. */
static void kernel(const Call *call, Tasks tasks)
{
    const Shape *images = &call->in[0]->shape;
    int64_t channels = images->dims[1], height = images->dims[2], width = images->dims[3];
    int64_t rows = call->out[0].shape.dims[2], columns = call->out[0].shape.dims[3];
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        const double *box = input_reals(call, BOXES) + 4 * (task / channels);
        int64_t image = index_at(call->in[IMAGE_INDICES], task / channels);
        const double *plane =
            input_reals(call, 0) + (image * channels + task % channels) * height * width;
        double *crop = output_reals(call, 0) + task * rows * columns;
        for (int64_t row = 0; row < rows; row++) {
            float y = coordinate((float)box[0], (float)box[2], row, rows, height);
            for (int64_t column = 0; column < columns; column++)
                *crop++ = sample(call->state, plane, images, y,
                                 coordinate((float)box[1], (float)box[3], column, columns, width));
        }
    }
}

static Status check_images(const Call *call)
{
    return check_range(call->in[IMAGE_INDICES], 0, call->in[0]->shape.dims[0] - 1, "a batch index");
}

static Status prepare(Call *call)
{
    static const char *const modes[] = {"bilinear", "nearest", NULL};
    int mode;
    TRY(attribute_choice(call, "mode", modes, &mode));
    *(Cropping *)call->state =
        (Cropping){mode == 1, attribute_float(call, "extrapolation_value", 0)};

    const Tensor *x = call->in[0];
    int64_t boxes = tensor_count(call->in[IMAGE_INDICES]);
    TRY(expect_rank(x, 4, 4, "the input"));
    TRY(expect_type(call->in[IMAGE_INDICES], TYPES_INDEX, "batch_indices"));
    TRY(expect_operand(call, BOXES, &(Shape){2, {boxes, 4}}, "the boxes"));
    IntList size;
    TRY(input_ints(call, CROP_SIZE, &size));
    REQUIRE(size.count == 2 && size.values[0] > 0 && size.values[1] > 0,
            "crop_size must be a positive height and width");

    Shape shape = {4, {boxes, x->shape.dims[1], size.values[0], size.values[1]}};
    TRY(shape_check(&shape));
    set_output(call, 0, x->type, &shape);
    call->raw_inputs = 1U << IMAGE_INDICES;
    call->task_count = shape_product(&shape, 0, 2);
    call->task_cost = 40 * shape_product(&shape, 2, 4);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "CropAndResize",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {4, 4},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .flags = OP_SETTINGS,
     .state_size = sizeof(Cropping),
     .prepare = prepare,
     .run = check_images,
     .kernel = kernel},
};
OPERATOR_FILE(crop_and_resize, operators);
