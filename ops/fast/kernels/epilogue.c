/* The epilogue, on sums that wait in the first-level cache. It takes one pass if it ends with its
 * activation, or has at most a clip; otherwise the activation is a pass of its own. */
#include "ops/fast/kernels/epilogue.h"

/* An activation is a long chain of dependent steps, so several rows go through it side by side.
 * Those past the end repeat the last. */
enum { TOGETHER = 4 };

#define FOR_EACH_ROW \
    UNROLLED         \
    for (int j = 0; j < TOGETHER; j++)

typedef struct {
    float *sums[TOGETHER];
    int64_t pixels[TOGETHER];
} Rows;

INLINE Rows rows_from(const Sums *sums, int64_t first)
{
    Rows rows;
    FOR_EACH_ROW
    {
        int64_t row = j == 0 ? first : min_int(first + j, sums->rows - 1);
        rows.sums[j] = sums->data + row * sums->pitch;
        rows.pixels[j] = sums->pixels ? sums->pixels[row] : sums->first_pixel + row;
    }
    return rows;
}

/* ---- Activations */

INLINE void activation_rows(ActivationKind kind, const Epilogue *epilogue, const Sums *given)
{
    const Sums sums = *given;
    float a = epilogue->activation.a, b = epilogue->activation.b;
    float *output = (float *)epilogue->output + sums.first_column;
    int64_t pitch = epilogue->pitch;
    for (int64_t first = 0; first < sums.rows; first += TOGETHER) {
        Rows rows = rows_from(&sums, first);
        for (int64_t c = 0; c < sums.columns; c += LANES) {
            Vector v[TOGETHER];
            FOR_EACH_ROW v[j] = load(rows.sums[j] + c);
            FOR_EACH_ROW v[j] = activate(kind, a, b, v[j]);
            if (c + LANES <= sums.columns)
                FOR_EACH_ROW store(output + rows.pixels[j] * pitch + c, v[j]);
            else
                FOR_EACH_ROW store_some(output + rows.pixels[j] * pitch + c, v[j],
                                        (int)(sums.columns - c));
        }
    }
}

static void store_activation(const Epilogue *epilogue, const Sums *sums)
{
#define ACTIVATION_CASE(kind)                  \
    case kind:                                 \
        activation_rows(kind, epilogue, sums); \
        break
    switch (epilogue->activation.kind) {
        ACTIVATION_CASE(ACTIVATION_NONE);
        ACTIVATION_CASE(ACTIVATION_CLIP);
        ACTIVATION_CASE(ACTIVATION_LEAKY);
        ACTIVATION_CASE(ACTIVATION_SILU);
        ACTIVATION_CASE(ACTIVATION_GELU);
        ACTIVATION_CASE(ACTIVATION_GELU_TANH);
        ACTIVATION_CASE(ACTIVATION_HARD_SWISH);
        ACTIVATION_CASE(ACTIVATION_HARD_SIGMOID);
        ACTIVATION_CASE(ACTIVATION_SIGMOID);
        ACTIVATION_CASE(ACTIVATION_TANH);
        ACTIVATION_CASE(ACTIVATION_SOFTPLUS);
    }
}

void KERNEL(apply_activation)(const FusedActivation *activation, float *y, const float *x,
                              int64_t count)
{
    /* As TOGETHER long rows, and what is left as rows of one vector. */
    int64_t length = count / LANES / TOGETHER * LANES, done = TOGETHER * length;
    int64_t vectors = (count - done) / LANES, rest = count % LANES;
    Epilogue epilogue = {.activation = *activation, .output = y, .pitch = length};
    store_activation(
        &epilogue,
        &(Sums){.data = (float *)x, .pitch = length, .rows = TOGETHER, .columns = length});
    epilogue.pitch = LANES;
    store_activation(&epilogue, &(Sums){.data = (float *)x + done,
                                        .pitch = LANES,
                                        .rows = vectors,
                                        .columns = LANES,
                                        .first_column = done});
    if (rest > 0) {
        Vector last = load_some(x + count - rest, (int)rest);
        store_activation(&epilogue, &(Sums){.data = (float *)&last,
                                            .pitch = LANES,
                                            .rows = 1,
                                            .columns = rest,
                                            .first_column = count - rest});
    }
}

/* ---- Everything else */

/* Where a group of rows has its first column. */
typedef struct {
    const float *sums[TOGETHER];
    const char *residual[TOGETHER];
    char *output[TOGETHER];
    int64_t first_column;
} Places;

INLINE void add_residual_as(Type type, const Epilogue *e, const Places *places, int64_t c,
                            int64_t count, Vector *v)
{
    FOR_EACH_ROW
    {
        Vector x = load_up_to_as(type, places->residual[j] + c * size_of(type), count);
        v[j] += type == TYPE_FLOAT32 ? x : dequantized(&e->residual_quantizer, x);
    }
}

INLINE void add_residual(const Epilogue *e, const Places *places, int64_t c, int64_t count,
                         Vector *v)
{
    if (e->residual_type == TYPE_FLOAT32)
        add_residual_as(TYPE_FLOAT32, e, places, c, count, v);
    else if (e->residual_type == TYPE_INT16)
        add_residual_as(TYPE_INT16, e, places, c, count, v);
    else if (e->residual_type == TYPE_UINT8)
        add_residual_as(TYPE_UINT8, e, places, c, count, v);
    else
        add_residual_as(TYPE_INT8, e, places, c, count, v);
}

static const Block ROWS = {.height = TOGETHER, .width = 1};

INLINE void round_trip(const Rounding *rounding, const Steps *steps, int64_t column, Vector *v)
{
    if (rounding->table) {
        quantize_block(steps, rounding->table, &ROWS, v);
        FOR_EACH_ROW v[j] = (to_floats((Ints)v[j]) - rounding->zero_point) * rounding->scale;
    } else {
        round_block(rounding, steps, &ROWS, v);
    }
    if (rounding->bias)
        FOR_EACH_ROW v[j] += load(rounding->bias + column);
}

/* `count` columns from `c` on. */
INLINE void tail_vectors(Type type, const Epilogue *e, const AllSteps *steps, const Places *places,
                         int64_t c, int64_t count)
{
    Vector v[TOGETHER];
    FOR_EACH_ROW v[j] = load(places->sums[j] + c);
    for (int i = 0; i < e->rounding_count; i++)
        round_trip(&e->roundings[i], &steps->roundings[i], places->first_column + c, v);
    if (e->activation.kind == ACTIVATION_CLIP && e->residual_last)
        FOR_EACH_ROW v[j] = clamp(v[j], e->activation.a, e->activation.b);
    if (e->residual)
        add_residual(e, places, c, count, v);
    if (e->activation.kind == ACTIVATION_CLIP && !e->residual_last)
        FOR_EACH_ROW v[j] = clamp(v[j], e->activation.a, e->activation.b);

    if (type == TYPE_FLOAT32 && e->quantizer.scale == 0) {
        FOR_EACH_ROW store_up_to((float *)places->output[j] + c, v[j], count);
        return;
    }
    quantize_block(&steps->output, e->table, &ROWS, v);
    FOR_EACH_ROW
    {
        Ints q = (Ints)v[j] + (e->table ? e->table_offset : 0);
        void *to = places->output[j] + c * size_of(type);
        if (type == TYPE_FLOAT32)
            store_up_to(to, to_floats(q), count);
        else
            store_integers(type, to, q, count);
    }
}

INLINE void tail_rows(Type type, const Epilogue *epilogue, const Sums *given)
{
    const Epilogue e = *epilogue; /* copies, which the stores cannot change */
    const Sums sums = *given;
    AllSteps steps;
    find_steps(&e, &steps);
    const char *residual = e.residual ? e.residual : e.output;
    int64_t residual_size = e.residual ? size_of(e.residual_type) : 0;
    for (int64_t first = 0; first < sums.rows; first += TOGETHER) {
        Rows rows = rows_from(&sums, first);
        Places places;
        places.first_column = sums.first_column;
        FOR_EACH_ROW
        {
            places.sums[j] = rows.sums[j];
            places.output[j] =
                (char *)e.output + (rows.pixels[j] * e.pitch + sums.first_column) * size_of(type);
            places.residual[j] =
                residual + (rows.pixels[j] * e.residual_pitch + sums.first_column) * residual_size;
        }
        int64_t c = 0;
        for (; c + LANES <= sums.columns; c += LANES)
            tail_vectors(type, &e, &steps, &places, c, LANES);
        if (c < sums.columns)
            tail_vectors(type, &e, &steps, &places, c, sums.columns % LANES);
    }
}

/* For an epilogue whose activation is at most a clip. */
static void store_tail(const Epilogue *epilogue, const Sums *sums)
{
    if (epilogue->type == TYPE_FLOAT32 || epilogue->type == TYPE_INT32)
        tail_rows(TYPE_FLOAT32, epilogue, sums);
    else if (epilogue->type == TYPE_INT16)
        tail_rows(TYPE_INT16, epilogue, sums);
    else
        tail_rows(TYPE_UINT8, epilogue, sums);
}

/* What comes before a costly activation, in place. Rows that are scattered go one at a time. */
static void prepare_for_activation(const Epilogue *epilogue, const Sums *sums)
{
    Epilogue head = *epilogue;
    Sums part = {.pitch = sums->pitch,
                 .rows = sums->pixels ? 1 : sums->rows,
                 .columns = sums->columns,
                 .first_column = sums->first_column};
    const char *residual = head.residual_last ? NULL : head.residual;
    head.activation.kind = ACTIVATION_NONE;
    head.type = TYPE_FLOAT32;
    head.quantizer.scale = 0;
    head.pitch = sums->pitch;
    for (int64_t r = 0; r < sums->rows; r += part.rows) {
        int64_t pixel = sums->pixels ? sums->pixels[r] : sums->first_pixel;
        part.data = sums->data + r * sums->pitch;
        head.output = part.data - sums->first_column;
        head.residual =
            residual ? residual + pixel * head.residual_pitch * size_of(head.residual_type) : NULL;
        store_tail(&head, &part);
    }
}

void KERNEL(finish_scaled)(const Epilogue *epilogue, const Sums *sums)
{
    bool residual_last = epilogue->residual && epilogue->residual_last;
    bool plain = epilogue->quantizer.scale == 0;
    if (is_at_most_a_clip(&epilogue->activation)) {
        (plain && !epilogue->residual && epilogue->rounding_count == 0
             ? store_activation
             : store_tail)(epilogue, sums);
        return;
    }
    if ((epilogue->residual && !residual_last) || epilogue->rounding_count > 0)
        prepare_for_activation(epilogue, sums);
    if (plain && !residual_last) {
        store_activation(epilogue, sums);
        return;
    }
    store_activation(
        &(Epilogue){.activation = epilogue->activation, .output = sums->data, .pitch = sums->pitch},
        &(Sums){.data = sums->data,
                .pitch = sums->pitch,
                .rows = sums->rows,
                .columns = round_up(sums->columns, LANES)});
    Epilogue tail = *epilogue;
    tail.activation.kind = ACTIVATION_NONE;
    tail.rounding_count = 0;
    tail.residual = residual_last ? tail.residual : NULL;
    store_tail(&tail, sums);
}

void KERNEL(finish)(const Epilogue *epilogue, const Sums *sums)
{
    for (int64_t r = 0; r < sums->rows && epilogue->bias; r++)
        for (int64_t c = 0; c < sums->columns; c += LANES) {
            Vector v = load(sums->data + r * sums->pitch + c);
            scale_block(
                epilogue,
                &(Block){
                    .height = 1, .width = 1, .rows = 1, .first_column = sums->first_column + c},
                &v);
            store(sums->data + r * sums->pitch + c, v);
        }
    KERNEL(finish_scaled)(epilogue, sums);
}
