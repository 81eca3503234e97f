/* RandomNormal and RandomNormalLike. Most of the reference's time goes to the last bits of a
 * logarithm, which rounding to float32 then throws away. So this takes the C library's logarithm,
 * and keeps a draw if every value within the error of that rounds to the same float. */
#include "ops/math/random.h"

#include <math.h>

#include "ops/math/elementary.h"
#include "ops/twins/twins.h"

/* Of a draw's two terms. That is hundreds of units in the last place, and `log` is within a few. */
static const double MARGIN = 0x1p-44;

static void normal_twin(const Call *call, Tasks tasks)
{
    const Spread *spread = call->state;
    uint64_t key = random_key(call);
    float *y = call->out[0].data;
    for (int64_t i = tasks.begin; i < tasks.end; i++) {
        DiscPoint point = random_disc_point(random_branch(key, i));
        double term = spread->scale * normal_of(point, log(point.square));
        double draw = spread->offset + term, error = MARGIN * (fabs(term) + fabs(spread->offset));
        y[i] = (float)draw;
        if (y[i] != 0 && (float)(draw - error) == (float)(draw + error))
            continue;
        draw = spread->offset + spread->scale * normal_of(point, exact_log(point.square));
        round_elements(TYPE_FLOAT32, &y[i], &draw, 1);
    }
}

void choose_random_twin(Call *call)
{
    if (call->kernel != random_normal_kernel || call->out[0].type != TYPE_FLOAT32)
        return;
    call->elements = ELEMENTS_RAW;
    call->kernel = normal_twin;
}
