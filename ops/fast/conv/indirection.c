#include "ops/fast/conv/indirection.h"

bool window_suits_indirection(const Window *window)
{
    return window->rank <= SPATIAL_AXES && window->taps <= MOST_INDIRECT_TAPS;
}

Window window_with_all_axes(const Window *window)
{
    Window full = *window;
    full.rank = SPATIAL_AXES;
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        int from = axis - (SPATIAL_AXES - window->rank);
        full.input[axis] = from < 0 ? 1 : window->input[from];
        full.output[axis] = from < 0 ? 1 : window->output[from];
        full.kernel[axis] = from < 0 ? 1 : window->kernel[from];
        full.stride[axis] = from < 0 ? 1 : window->stride[from];
        full.dilation[axis] = from < 0 ? 1 : window->dilation[from];
        full.pad_begin[axis] = from < 0 ? 0 : window->pad_begin[from];
        full.pad_end[axis] = from < 0 ? 0 : window->pad_end[from];
    }
    return full;
}

Status indirection_create(Plan *plan, const Window *window, Indirection *indirection)
{
    indirection->tap_count = window->kernel[0] * window->kernel[1] * window->kernel[2];
    TRY_ALLOCATE(indirection->taps,
                 plan_allocate(plan, (size_t)indirection->tap_count, sizeof(Tap)));
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        indirection->input[axis] = window->input[axis];
        indirection->grid[axis] = window->output[axis];
        indirection->step[axis] = window->stride[axis];
    }
    for (int64_t t = 0; t < indirection->tap_count; t++) {
        Tap *tap = &indirection->taps[t];
        position_of(t, window->kernel, SPATIAL_AXES, tap->at);
        for (int axis = 0; axis < SPATIAL_AXES; axis++)
            tap->at[axis] = window_reach(window, axis, 0, tap->at[axis]);
        tap->columns = steps_inside(tap->at[2], indirection->step[2], indirection->grid[2],
                                    indirection->input[2]);
    }
    return STATUS_OK;
}

void indirection_pointers(const Indirection *indirection, Pixels pixels, int64_t first,
                          int64_t count, const void **table)
{
    const int64_t *grid = indirection->grid, *input = indirection->input, *step = indirection->step;
    int64_t x = first % grid[2], line = first / grid[2];
    int64_t y = line % grid[1], z = line / grid[1] % grid[0], image = line / grid[1] / grid[0];

    /* A run of positions along one line of the grid at a time. */
    for (int64_t done = 0, run; done < count; done += run, x = 0) {
        run = min_int(grid[2] - x, count - done);
        for (int64_t t = 0; t < indirection->tap_count; t++) {
            const Tap *tap = &indirection->taps[t];
            int64_t depth = tap->at[0] + z * step[0], row = tap->at[1] + y * step[1];
            bool inside =
                (uint64_t)depth < (uint64_t)input[0] && (uint64_t)row < (uint64_t)input[1];
            int64_t end = inside ? min_int(tap->columns.end - x, run) : 0, i = 0;
            const void **entries = table + t * count + done;
            for (; i < min_int(tap->columns.begin - x, end); i++)
                entries[i] = pixels.padding;
            if (i < end) {
                int64_t pixel = ((image * input[0] + depth) * input[1] + row) * input[2] +
                                tap->at[2] + (x + i) * step[2];
                int64_t offset = pixel * pixels.pitch,
                        stride = min_int(step[2], input[2]) * pixels.pitch;
#pragma GCC unroll 4
                for (; i < end; i++, offset += stride)
                    entries[i] = pixels.first + offset;
            }
            for (; i < run; i++)
                entries[i] = pixels.padding;
        }
        if (++y == grid[1]) {
            y = 0;
            image += ++z / grid[0];
            z %= grid[0];
        }
    }
}

void indirection_prefetch(const Indirection *indirection, Pixels pixels, int64_t bytes,
                          int64_t first, int64_t count, PrefetchList *ahead)
{
    if (indirection->tap_count == 0)
        return;
    /* What is new at a position is the last `step` of its window, or all of a smaller window. */
    const int64_t *grid = indirection->grid, *input = indirection->input, *step = indirection->step;
    const int64_t *near = indirection->taps[0].at,
                  *far = indirection->taps[indirection->tap_count - 1].at;
    int64_t height = min_int(step[1], far[1] - near[1] + 1), width = far[2] - near[2] + 1;
    int64_t skip = width == 1 ? min_int(step[2], input[2]) : 1;

    for (int64_t at = first, run; at < first + count; at += run) {
        int64_t x = at % grid[2], line = at / grid[2], plane = line / grid[1];
        int64_t depth = far[0] + plane % grid[0] * step[0],
                last_row = far[1] + line % grid[1] * step[1];
        run = min_int(grid[2] - x, first + count - at);
        int64_t left = max_int(near[2] + x * step[2], 0);
        int64_t right = min_int(far[2] + (x + run - 1) * step[2], input[2] - 1);
        if ((uint64_t)depth >= (uint64_t)input[0] || left > right)
            continue;
        for (int64_t row = max_int(last_row - height + 1, 0);
             row <= min_int(last_row, input[1] - 1); row++) {
            int64_t pixel =
                ((plane / grid[0] * input[0] + depth) * input[1] + row) * input[2] + left;
            prefetch_add(ahead, pixels.first + pixel * pixels.pitch, bytes, skip * pixels.pitch,
                         (right - left) / skip + 1);
        }
    }
}

bool window_banding(const Window *window, int64_t images, int64_t input_pitch, int64_t output_pitch,
                    Banding *banding)
{
    banding->images = images;
    banding->input_rows = window->input[1];
    banding->output_rows = window->output[1];
    banding->input_row_bytes = (size_t)(window->input[2] * input_pitch);
    banding->output_row_bytes = (size_t)(window->output[2] * output_pitch);
    banding->stride = window->stride[1];
    banding->offset = -window->pad_begin[1];
    banding->span = (window->kernel[1] - 1) * window->dilation[1] + 1;
    return window->input[0] == 1 && window->output[0] == 1 && window->kernel[1] > 0 &&
           banding->offset + banding->span > 0 &&
           window_reach(window, 1, window->output[1] - 1, 0) < window->input[1];
}
