#include "ops/fast/conv/interleave.h"

typedef struct {
    const char *first;
    int64_t image_step, row_step, step; /* in bytes */
    int64_t top, left, height, width;
} Plane;

typedef struct {
    const Kernels *kernels;
    Plane planes[MOST_INTERLEAVED];
    bool plain_colours; /* three planes of one size, and no gaps on either side */
    char *output;
    int64_t images, channels, height, width;
    int64_t size, pitch; /* of an element, and between pixels, in bytes */
    char fill[sizeof(double)];
} InterleaveStep;

/* With a constant size, each memcpy is one move. */
static inline void move_elements(char *to, int64_t to_step, const char *from, int64_t from_step,
                                 int64_t count, size_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++, to += to_step, from += from_step)
        memcpy(to, from, size);
}

static void move(const InterleaveStep *step, char *to, const char *from, int64_t from_step,
                 int64_t count)
{
    if (step->size == 4)
        move_elements(to, step->pitch, from, from_step, count, 4);
    else if (step->size == 2)
        move_elements(to, step->pitch, from, from_step, count, 2);
    else
        move_elements(to, step->pitch, from, from_step, count, 1);
}

/* Writes the padding of a plane's row, and returns the row, or NULL if it is all padding. It also
 * asks for the next, whose place the CPU cannot guess among so many. */
static const char *begin_row(const InterleaveStep *step, const Plane *plane, int64_t image,
                             int64_t y, char *to)
{
    if (y < plane->top || y >= plane->top + plane->height) {
        move(step, to, step->fill, 0, step->width);
        return NULL;
    }
    const char *from =
        plane->first + image * plane->image_step + (y - plane->top) * plane->row_step;
    for (int64_t at = 0; plane->step <= CACHE_LINE && at < plane->width * plane->step;
         at += CACHE_LINE)
        __builtin_prefetch(from + plane->row_step + at, 0, 2);
    int64_t end = plane->left + plane->width;
    move(step, to, step->fill, 0, plane->left);
    move(step, to + end * step->pitch, step->fill, 0, step->width - end);
    return from;
}

static void run_band(const void *parameters, const Band *band, int thread)
{
    (void)thread;
    const InterleaveStep *step = parameters;
    const Plane *planes = step->planes;
    const char *from[MOST_INTERLEAVED] = {0};
    for (int64_t row = band->first; row < band->first + band->count; row++) {
        char *to =
            (band->output ? (char *)band->output : step->output) + row * step->width * step->pitch;
        for (int64_t c = 0; c < step->channels; c++) {
            from[c] = begin_row(step, &planes[c], row / step->height, row % step->height,
                                to + c * step->size);
            if (from[c] && !step->plain_colours)
                move(step, to + c * step->size + planes[c].left * step->pitch, from[c],
                     planes[c].step, planes[c].width);
        }
        if (from[0] && step->plain_colours)
            step->kernels->interleave_three(to + planes->left * step->pitch, from, planes->width,
                                            step->size);
    }
}

static void run_rows(void *context, int64_t begin, int64_t end, int thread)
{
    run_band(context, &(Band){.first = begin, .count = end - begin}, thread);
}

static Status run_interleave(void *parameters, int threads)
{
    const InterleaveStep *step = parameters;
    parallel_for(threads, step->images * step->height, step->width * step->channels, run_rows,
                 parameters);
    return STATUS_OK;
}

bool suits_interleaving(const View *to, const Planes *parts, int count)
{
    Layout layout = layout_channels_last(4);
    if (to->shape.rank != 4 || to->shape.dims[1] > MOST_INTERLEAVED || type_size(to->type) > 4 ||
        !view_has_layout(to, &layout))
        return false;
    for (int i = 0; i < count; i++)
        if (parts[i].view.type != to->type || shape_count(&parts[i].view.shape) == 0)
            return false;
    return true;
}

Status plan_interleaving(Plan *plan, const View *to, const Planes *parts, int count, double fill)
{
    InterleaveStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "interleave", run_interleave, sizeof *step, 0));
    Layout layout = layout_channels_last(4);
    int64_t size = (int64_t)type_size(to->type);
    *step = (InterleaveStep){.kernels = plan_kernels(plan),
                             .images = to->shape.dims[0],
                             .height = to->shape.dims[2],
                             .width = to->shape.dims[3],
                             .size = size,
                             .pitch = view_pitch(to, &layout) * size};
    convert_elements(to->type, step->fill, TYPE_FLOAT64, &fill, 1);
    plan_bind(plan, &step->output, to);
    for (const Planes *part = parts; part < parts + count; part++)
        for (int64_t c = 0; c < part->view.shape.dims[1]; c++) {
            View channel = view_slice(&part->view, 1, c, 1);
            const int64_t *steps = channel.strides.step, *dims = channel.shape.dims;
            Plane *plane = &step->planes[step->channels++];
            *plane = (Plane){.image_step = steps[0] * size,
                             .row_step = steps[2] * size,
                             .step = steps[3] * size,
                             .top = part->top,
                             .left = part->left,
                             .height = dims[2],
                             .width = dims[3]};
            plan_bind(plan, &plane->first, &channel);
        }
    step->plain_colours =
        count == 1 && step->channels == 3 && step->pitch == 3 * size && step->planes->step == size;
    plan_offer_bands(plan, &(Banding){.run = run_band,
                                      .output = &step->output,
                                      .images = step->images,
                                      .output_rows = step->height,
                                      .output_row_bytes = (size_t)(step->width * step->pitch),
                                      .row_cost = step->width * step->channels,
                                      .light = true});
    return STATUS_OK;
}
