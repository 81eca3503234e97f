/* RandomNormal and RandomNormalLike. Most of the reference's time goes to the last bits of a
 * logarithm, which rounding to float32 then throws away. So this takes the C library's logarithm,
 * and keeps a draw if every value within the error of that rounds to the same float. */
#include "ops/math/random.h"

#include <math.h>

#include "ops/math/elementary.h"
#include "ops/twins/twins.h"

/* Of a draw's two terms. That is hundreds of units in the last place, and `log` is within a few. */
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

/* In three passes, so that the CPU overlaps the long chains of many draws. */
static void normal_twin(const Call *call, Tasks tasks)
{
    enum { PIECE = 256 };
    uint64_t key = random_key(call);
    DiscPoint points[PIECE];
    double logs[PIECE];
    for (int64_t first = tasks.begin; first < tasks.end; first += PIECE) {
        int64_t count = min_int(PIECE, tasks.end - first);
        float *y = (float *)call->out[0].data + first;
        for (int64_t i = 0; i < count; i++)
            points[i] = random_disc_point(random_branch(key, first + i));
        for (int64_t i = 0; i < count; i++)
            logs[i] = log(points[i].square);
        for (int64_t i = 0; i < count; i++)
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
