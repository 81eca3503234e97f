/* DFT and STFT: from a signal to its frequencies (see fft.h for the formula).
 *
 * A tensor's last axis holds a real number, or a real and an imaginary part. DFT transforms along
 * `axis`, after cutting the signal to `dft_length` or padding it with zeros. STFT transforms one
 * frame every `frame_step` samples, each multiplied by a window.
 *
 * The spectrum of a real signal mirrors itself, so `onesided` keeps only its first half. An inverse
 * transform that is `onesided` takes such a half, and gives the real signal. */
#include <inttypes.h>

#include "ops/math/arguments.h"
#include "ops/math/lines.h"
#include "ops/signal/fft.h"

typedef struct {
    Fft fft;
    Lines input, output; /* in whole complex numbers */
    int64_t input_parts, output_parts;
    bool inverse, onesided;
    int64_t frames, frame_step; /* of STFT */
} Fourier;

static Complex read_number(const Call *call, int64_t index)
{
    const Fourier *f = call->state;
    const double *x = input_reals(call, 0) + index * f->input_parts;
    return (Complex){x[0], f->input_parts == 2 ? x[1] : 0};
}

/* The inverse is the conjugate of the transform of the conjugate, over the length. */
static void transform_into_line(const Call *call, Complex *x, int64_t line)
{
    const Fourier *f = call->state;
    double length = (double)f->fft.length;
    for (int64_t j = 0; f->inverse && j < f->fft.length; j++)
        x[j] = conjugate(x[j]);
    fft_transform(call, &f->fft, x);

    int64_t start = line_start(&f->output, line);
    for (int64_t k = 0; k < f->output.length; k++) {
        double *y = output_reals(call, 0) + (start + k * f->output.step) * f->output_parts;
        y[0] = f->inverse ? x[k].real / length : x[k].real;
        if (f->output_parts == 2)
            y[1] = f->inverse ? -x[k].imaginary / length : x[k].imaginary;
    }
}

/* A task is one line of the output, here and in stft_kernel. */
static void dft_kernel(const Call *call, Tasks tasks)
{
    const Fourier *f = call->state;
    int64_t n = f->fft.length;
    Complex *x = tasks.scratch;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        int64_t start = line_start(&f->input, line);
        for (int64_t j = 0; j < n; j++)
            if (f->inverse && f->onesided && j > n / 2)
                x[j] = conjugate(x[n - j]);
            else
                x[j] = j < f->input.length ? read_number(call, start + j * f->input.step)
                                           : (Complex){0, 0};
        transform_into_line(call, x, line);
    }
}

static void stft_kernel(const Call *call, Tasks tasks)
{
    const Fourier *f = call->state;
    const double *window = input_reals(call, 2);
    Complex *x = tasks.scratch;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        int64_t start = line / f->frames * f->input.length + line % f->frames * f->frame_step;
        for (int64_t j = 0; j < f->fft.length; j++) {
            Complex sample = read_number(call, start + j);
            double weight = window ? window[j] : 1;
            x[j] = (Complex){weight * sample.real, weight * sample.imaginary};
        }
        transform_into_line(call, x, line);
    }
}

/* Takes the last axis off the input's shape. */
static Status split_parts(Fourier *f, Shape *shape)
{
    f->input_parts = shape->dims[shape->rank - 1];
    REQUIRE(f->input_parts == 1 || f->input_parts == 2,
            "the input has shape %s, and its last axis must be 1 (real) or 2 (complex)",
            shape_text(shape).text);
    REQUIRE(!f->onesided || f->inverse || f->input_parts == 1,
            "the spectrum of a complex signal cannot be one-sided");
    shape->rank--;
    return STATUS_OK;
}

/* `shape` is the output's, but for the size of `axis` and for the axis of the parts. */
static Status prepare_transform(Call *call, Shape shape, int axis, int64_t length)
{
    Fourier *f = call->state;
    REQUIRE(length >= 1 && length <= MAX_ELEMENTS, "the length of the transform is %" PRId64,
            length);
    shape.dims[axis] = f->onesided && !f->inverse ? length / 2 + 1 : length;
    f->output_parts = f->onesided && f->inverse ? 1 : 2;
    Shape with_parts = shape;
    TRY(shape_append(&with_parts, f->output_parts));
    TRY(shape_check(&with_parts));
    set_output(call, 0, call->in[0]->type, &with_parts);

    f->output = lines_along(&shape, axis);
    if (f->output.count > 0)
        TRY(fft_create(call, length, &f->fft));
    call->task_count = f->output.count;
    const int64_t cycles_per_point = 50; /* half a butterfly in each of about ten passes */
    call->task_cost = cycles_per_point * f->fft.padded;
    call->task_scratch_bytes = f->fft.padded * (int64_t)sizeof(Complex);
    return STATUS_OK;
}

static Status prepare_dft(Call *call)
{
    Fourier *f = call->state;
    f->inverse = attribute_int(call, "inverse", 0);
    f->onesided = attribute_int(call, "onesided", 0);
    TRY(expect_rank(call->in[0], 2, MAX_RANK, "the input"));
    Shape shape = call->in[0]->shape;

    int64_t given_axis = call->opset >= 20 ? -2 : attribute_int(call, "axis", 1);
    int axis;
    TRY(input_int(call, 2, "the axis", &given_axis));
    TRY(resolve_axis(given_axis, shape.rank, &axis));
    TRY(split_parts(f, &shape));
    REQUIRE(axis < shape.rank,
            "the last axis holds the parts of a number, and cannot be transformed");
    f->input = lines_along(&shape, axis);

    int64_t length = f->inverse && f->onesided ? 2 * (f->input.length - 1) : f->input.length;
    TRY(input_int(call, 1, "dft_length", &length));
    return prepare_transform(call, shape, axis, length);
}

static Status prepare_stft(Call *call)
{
    Fourier *f = call->state;
    f->onesided = attribute_int(call, "onesided", 1);
    TRY(expect_rank(call->in[0], 2, 3, "the signal"));
    Shape shape = call->in[0]->shape;
    if (shape.rank == 2) /* PyTorch leaves out the last axis of a real signal */
        shape.dims[shape.rank++] = 1;
    TRY(split_parts(f, &shape));
    f->input = lines_along(&shape, 1);

    const Tensor *window = optional_input(call, 2);
    int64_t length = window ? tensor_count(window) : f->input.length;
    TRY(input_int(call, 1, "frame_step", &f->frame_step));
    TRY(input_int(call, 3, "frame_length", &length));
    REQUIRE(f->frame_step >= 1, "frame_step is %" PRId64, f->frame_step);
    REQUIRE(length >= 1 && length <= f->input.length,
            "a frame has %" PRId64 " samples, and the signal %" PRId64, length, f->input.length);
    if (window) {
        TRY(expect_same_type(window, call->in[0], "the window"));
        TRY(expect_shape(window, &(Shape){1, {length}}, "the window"));
    }
    f->frames = (f->input.length - length) / f->frame_step + 1;
    return prepare_transform(call, (Shape){3, {shape.dims[0], f->frames}}, 2, length);
}

#define FOURIER(op_name, first_opset, least_inputs, most_inputs, transform)               \
    {                                                                                     \
        .name = (op_name), .since = (first_opset), .inputs = {least_inputs, most_inputs}, \
        .outputs = {1, 1}, .types = TYPES_FLOAT, .elements = ELEMENTS_REAL,               \
        .state_size = sizeof(Fourier), .prepare = prepare_##transform,                    \
        .kernel = transform##_kernel                                                      \
    }

static const Operator operators[] = {
    FOURIER("DFT", 17, 1, 2, dft),
    FOURIER("DFT", 20, 1, 3, dft),
    FOURIER("STFT", 17, 2, 4, stft),
};
OPERATOR_FILE(fourier, operators);
