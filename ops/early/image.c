/* The preparation of an image of shape (N, C, H, W).
 *
 *     ImageScaler   y = scale * x + bias[channel]
 *     Crop          takes `border` pixels off the left, top, right and bottom. With `scale`, which
 *                   is a height and a width, it keeps that many from the top left border on */
#include <inttypes.h>

#include "core/operator.h"

typedef struct {
    double scale;
    FloatList bias; /* empty, or one for each channel */
} ImageScaler;

/* A task is one plane. */
static void scale_image(const Call *call, Tasks tasks)
{
    const ImageScaler *scaler = call->state;
    const Shape *shape = &call->in[0]->shape;
    int64_t size = shape_product(shape, 2, shape->rank);
    const double *x = input_reals(call, 0);
    double *y = output_reals(call, 0);
    for (int64_t plane = tasks.begin; plane < tasks.end; plane++) {
        double bias = scaler->bias.count ? scaler->bias.values[plane % shape->dims[1]] : 0;
        for (int64_t i = plane * size; i < (plane + 1) * size; i++)
            y[i] = scaler->scale * x[i] + bias;
    }
}

static Status prepare_scaler(Call *call)
{
    const Tensor *x = call->in[0];
    TRY(expect_rank(x, 4, MAX_RANK, "the input"));
    ImageScaler *scaler = call->state;
    scaler->scale = attribute_float(call, "scale", 1);
    scaler->bias = attribute_floats(call, "bias");
    REQUIRE(scaler->bias.count == 0 || scaler->bias.count == x->shape.dims[1],
            "the bias has %" PRId64 " values, and the input %" PRId64 " channels",
            scaler->bias.count, x->shape.dims[1]);

    set_output(call, 0, x->type, &x->shape);
    call->task_count = shape_product(&x->shape, 0, 2);
    call->task_cost = shape_product(&x->shape, 2, x->shape.rank);
    return STATUS_OK;
}

typedef struct {
    int64_t top, left;
} Crop;

/* Shortens `*length` by the two borders, or to `*size` if that is not NULL. */
static Status crop_axis(int64_t before, int64_t after, const int64_t *size, const char *role,
                        int64_t *length)
{
    int64_t second = size ? *size : after;
    REQUIRE(before >= 0 && second >= 0 && second <= *length - before,
            "a border of %" PRId64 " and %s of %" PRId64
            " do not fit in the input's %s of %" PRId64,
            before, size ? "a size" : "one", second, role, *length);
    *length = size ? *size : *length - before - after;
    return STATUS_OK;
}

static Status prepare_crop(Call *call)
{
    enum { LEFT, TOP, RIGHT, BOTTOM, SIDES };
    static const int64_t no_border[SIDES] = {0};
    TRY(expect_rank(call->in[0], 4, 4, "the input"));
    IntList given = attribute_ints(call, "border"), size = attribute_ints(call, "scale");
    REQUIRE(given.count == SIDES || (given.count == 0 && size.count > 0),
            "the border has %" PRId64 " values, and needs 4", given.count);
    REQUIRE(size.count == 0 || size.count == 2, "the scale must be a height and a width");

    const int64_t *border = given.count ? given.values : no_border;
    Shape shape = call->in[0]->shape;
    TRY(crop_axis(border[TOP], border[BOTTOM], size.count ? &size.values[0] : NULL, "height",
                  &shape.dims[2]));
    TRY(crop_axis(border[LEFT], border[RIGHT], size.count ? &size.values[1] : NULL, "width",
                  &shape.dims[3]));
    if (shape_count(&shape) > 0)
        *(Crop *)call->state = (Crop){.top = border[TOP], .left = border[LEFT]};
    set_output(call, 0, call->in[0]->type, &shape);
    return STATUS_OK;
}

static int64_t crop(const Call *call, int output, const Strides *from, Strides *to)
{
    (void)output;
    const Crop *corner = call->state;
    *to = *from;
    return corner->top * from->step[2] + corner->left * from->step[3];
}

static const Operator operators[] = {
    {.name = "ImageScaler",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_FLOAT,
     .elements = ELEMENTS_REAL,
     .state_size = sizeof(ImageScaler),
     .prepare = prepare_scaler,
     .kernel = scale_image},
    {.name = "Crop",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPES_TENSOR,
     .state_size = sizeof(Crop),
     .prepare = prepare_crop,
     .restride = crop},
};
OPERATOR_FILE(early_image, operators);
