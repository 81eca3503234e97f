/* Pack and Unpack: small unsigned codes, stored without gaps along one axis.
 *
 * A line of codes becomes a stream of bits, which fills 8-bit or 32-bit words from their low end.
 * With `bits` = 3:
 *
 *     codes    1   2   7        bytes    11 010 001    0000000 1
 *
 * Codes whose `radix` is no power of two would waste bits. So each `group_size` of them first
 * become the digits of one number, lowest first: five ternary codes fit in a byte, as 3^5 = 243. */
#include <inttypes.h>

#include "ops/math/arguments.h"
#include "ops/math/lines.h"
#include "ops/nn/cost.h"

#define TYPES_WORD (TYPE_BIT(TYPE_UINT8) | TYPE_BIT(TYPE_UINT32))

typedef struct {
    int64_t radix, group_size; /* `bits` stands for a radix of 2^bits, in groups of one */
    int group_bits, word_bits;
    Lines codes, words;
} Packing;

static int64_t count_groups(const Packing *p)
{
    return divide_up(p->codes.length, p->group_size);
}

/* A task is one line, here and in unpack_kernel. */
static void pack_kernel(const Call *call, Tasks tasks)
{
    const Packing *p = call->state;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        const uint8_t *codes = (const uint8_t *)call->in[0]->data + line_start(&p->codes, line);
        int64_t *words = output_integers(call, 0) + line_start(&p->words, line);
        for (int64_t i = 0; i < p->words.length; i++)
            words[i * p->words.step] = 0;

        for (int64_t group = 0, bit = 0; group < count_groups(p); group++) {
            int64_t first = group * p->group_size, number = 0;
            for (int64_t i = min_int(first + p->group_size, p->codes.length) - 1; i >= first; i--)
                number = number * p->radix + codes[i * p->codes.step];
            for (int k = 0; k < p->group_bits; k++, bit++)
                words[bit / p->word_bits * p->words.step] |= (number >> k & 1)
                                                             << bit % p->word_bits;
        }
    }
}

static void unpack_kernel(const Call *call, Tasks tasks)
{
    const Packing *p = call->state;
    for (int64_t line = tasks.begin; line < tasks.end; line++) {
        const int64_t *words = input_integers(call, 0) + line_start(&p->words, line);
        int64_t *codes = output_integers(call, 0) + line_start(&p->codes, line);

        for (int64_t group = 0, bit = 0; group < count_groups(p); group++) {
            int64_t first = group * p->group_size, number = 0;
            for (int k = 0; k < p->group_bits; k++, bit++)
                number |= (words[bit / p->word_bits * p->words.step] >> bit % p->word_bits & 1)
                          << k;
            for (int64_t i = first; i < min_int(first + p->group_size, p->codes.length); i++) {
                codes[i * p->codes.step] = number % p->radix;
                number /= p->radix;
            }
        }
    }
}

/* A larger code would spill into its neighbour. */
static Status check_codes(const Call *call)
{
    int64_t radix = ((const Packing *)call->state)->radix;
    const uint8_t *codes = call->in[0]->data;
    for (int64_t i = 0, count = tensor_count(call->in[0]); i < count; i++)
        if (codes[i] >= radix)
            return fail(STATUS_BAD_INPUT, "the code %d is not between 0 and %" PRId64, codes[i],
                        radix - 1);
    return STATUS_OK;
}

static Status read_radix(Call *call, Packing *p)
{
    bool has_bits = has_attribute(call, "bits");
    REQUIRE(has_attribute(call, "radix") != has_bits &&
                has_attribute(call, "group_size") != has_bits,
            "it needs either bits, or both radix and group_size");
    int64_t bits = attribute_int(call, "bits", 1);
    REQUIRE(bits >= 1 && bits <= 8, "bits is %" PRId64 ", and must be 1 to 8", bits);
    p->radix = attribute_int(call, "radix", 1 << bits);
    p->group_size = attribute_int(call, "group_size", 1);
    REQUIRE(p->radix >= 2 && p->radix <= 256, "radix is %" PRId64 ", and must be 2 to 256",
            p->radix);
    REQUIRE(p->group_size >= 1, "group_size is %" PRId64 ", and must be positive", p->group_size);

    int64_t numbers = 1;
    for (int64_t i = 0; i < p->group_size; i++) {
        REQUIRE(numbers <= INT64_MAX / p->radix,
                "%" PRId64 " codes of radix %" PRId64 " do not fit in an int64", p->group_size,
                p->radix);
        numbers *= p->radix;
    }
    while ((numbers - 1) >> p->group_bits)
        p->group_bits++;
    return STATUS_OK;
}

/* Fills the state, and gives the shape of the words that hold `codes`. */
static Status prepare_lines(Call *call, const Shape *codes, int axis, Type word, Shape *words)
{
    Packing *p = call->state;
    TRY(read_radix(call, p));
    TRY(shape_check(codes));
    p->word_bits = type_bits(word);
    p->codes = lines_along(codes, axis);

    int64_t stream_bits = count_groups(p) * p->group_bits;
    *words = *codes;
    words->dims[axis] = divide_up(stream_bits, p->word_bits);
    p->words = lines_along(words, axis);
    call->task_count = p->codes.count;
    call->task_cost = CYCLES_DIVIDE * (stream_bits + p->codes.length);
    return STATUS_OK;
}

static Status prepare_pack(Call *call)
{
    const Shape *codes = &call->in[0]->shape;
    int axis;
    Type word;
    Shape words;
    TRY(resolve_axis(attribute_int(call, "axis", -1), codes->rank, &axis));
    TRY(attribute_type(call, "output_type", TYPE_UINT8, TYPES_WORD, &word));
    TRY(prepare_lines(call, codes, axis, word, &words));
    set_output(call, 0, word, &words);
    call->raw_inputs = 1U << 0;
    return STATUS_OK;
}

static Status prepare_unpack(Call *call)
{
    const Tensor *x = call->in[0];
    int axis;
    Shape codes = x->shape, words;
    TRY(resolve_axis(attribute_int(call, "axis", -1), codes.rank, &axis));
    TRY(input_int(call, 1, "the count", &codes.dims[axis]));
    TRY(prepare_lines(call, &codes, axis, x->type, &words));
    TRY(expect_shape(x, &words, "for this count, the words"));
    set_output(call, 0, TYPE_UINT8, &codes);
    return STATUS_OK;
}

static const Operator operators[] = {
    {.name = "Pack",
     .since = 29,
     .inputs = {1, 1},
     .outputs = {1, 1},
     .types = TYPE_BIT(TYPE_UINT8),
     .elements = ELEMENTS_WIDE,
     .state_size = sizeof(Packing),
     .prepare = prepare_pack,
     .run = check_codes,
     .kernel = pack_kernel},
    {.name = "Unpack",
     .since = 29,
     .inputs = {2, 2},
     .outputs = {1, 1},
     .types = TYPES_WORD,
     .elements = ELEMENTS_WIDE,
     .state_size = sizeof(Packing),
     .prepare = prepare_unpack,
     .kernel = unpack_kernel},
};
OPERATOR_FILE(pack, operators);
