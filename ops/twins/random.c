/* RandomNormal and RandomNormalLike. Most of the reference's time goes to the last bits of a
 * logarithm, which rounding to float32 then throws away. So this takes a rough logarithm,
 * and keeps a draw if every value within the error of that rounds to the same float. */
#include "ops/math/random.h"

#include <math.h>

#include "ops/math/elementary.h"
#include "ops/twins/twins.h"

/* Of a draw's two terms. That is hundreds of units in the last place, and the logarithm is within a
 * few. */
static const double MARGIN = 0x1p-44;

static float rounded_draw(const Spread *spread, DiscPoint point, double rough_log)
{
    double term = spread->scale * normal_of(point, rough_log);
    double draw = spread->offset + term, error = MARGIN * (fabs(term) + fabs(spread->offset));
    float y = (float)draw;
    if (y != 0 && (float)(draw - error) == (float)(draw + error))
        return y;
    draw = spread->offset + spread->scale * normal_of(point, exact_log(point.square));
    round_elements(TYPE_FLOAT32, &y, &draw, 1);
    return y;
}

enum { PIECE = 256 };

/* Each attempt lists the points that missed, since a branch on that would be mispredicted. */
static void draw_points(uint64_t key, int64_t first, int count, DiscPoint *points)
{
    uint64_t keys[PIECE];
    int missed[PIECE] = {0};
    for (int i = 0; i < count; i++) {
        keys[i] = random_branch(key, first + i);
        missed[i] = i;
    }
    for (int attempt = 0, left = count; left > 0; attempt++, count = left) {
        left = 0;
        for (int k = 0; k < count; k++) {
            int i = missed[left] = missed[k];
            points[i] = random_square_point(keys[i], attempt);
            left += !is_in_disc(points[i]);
        }
    }
}

/* In passes, so that the CPU overlaps the long chains of many draws. */
static void normal_twin(const Call *call, Tasks tasks)
{
    uint64_t key = random_key(call);
    DiscPoint points[PIECE];
    double logs[PIECE] = {0};
    for (int64_t first = tasks.begin; first < tasks.end; first += PIECE) {
        int count = (int)min_int(PIECE, tasks.end - first);
        float *y = (float *)call->out[0].data + first;
        draw_points(key, first, count, points);
        for (int i = 0; i < count; i++)
            logs[i] = points[i].square;
        twin_kernels(call)->rough_log(logs, count);
        for (int i = 0; i < count; i++)
            y[i] = rounded_draw(call->state, points[i], logs[i]);
    }
}

void choose_random_twin(Call *call)
{
    if (call->kernel != random_normal_kernel || call->out[0].type != TYPE_FLOAT32)
        return;
    call->elements = ELEMENTS_RAW;
    call->kernel = normal_twin;
}
