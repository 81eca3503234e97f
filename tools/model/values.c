#include "tools/model/values.h"

#include <math.h>

#include "tools/cli/message.h"

bool read_block(const karat_tensor *tensor, Block *block)
{
    block->first += block->count;
    block->count = karat_tensor_count(tensor) - block->first;
    if (block->count > (int64_t)LENGTH(block->values))
        block->count = LENGTH(block->values);
    if (block->count > 0)
        karat_tensor_read(tensor, block->first, block->count, block->values);
    return block->count > 0;
}

/* SplitMix64, by Steele, Lea and Flood. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static float random_value(karat_type type, uint64_t bits)
{
    if (karat_type_is_float(type))
        return (float)(bits >> 40) * 0x1p-24F;
    if (type == KARAT_UINT8 || type == KARAT_INT8)
        return (float)(bits >> 56) - (type == KARAT_INT8 ? 128.0F : 0.0F);
    return (float)(bits >> 63);
}

bool random_tensor(karat_type type, const Shape *shape, uint64_t seed, karat_tensor **tensor)
{
    karat_tensor *floats;
    if (!check(karat_tensor_create(KARAT_FLOAT32, shape->rank, shape->dims, &floats)))
        return false;
    float *values = karat_tensor_data(floats);
    for (int64_t i = 0, count = karat_tensor_count(floats); i < count; i++)
        values[i] = random_value(type, next_random(&seed));
    if (type == KARAT_FLOAT32) {
        *tensor = floats;
        return true;
    }
    bool ok = check(karat_tensor_convert(floats, type, tensor));
    karat_tensor_free(floats);
    return ok;
}

static bool is_integer(karat_type type)
{
    return karat_type_size(type) > 0 && !karat_type_is_float(type) && type != KARAT_BOOL;
}

bool is_same_kind(karat_type a, karat_type b)
{
    return (karat_type_is_float(a) && karat_type_is_float(b)) || (is_integer(a) && is_integer(b));
}

static bool check_range(const karat_tensor *original, const karat_tensor *converted)
{
    karat_type type = karat_tensor_type(converted);
    bool is_float = karat_type_is_float(type);
    Block before = {0}, after = {0};
    while (read_block(original, &before) && read_block(converted, &after))
        for (int64_t i = 0; i < before.count; i++) {
            double old = before.values[i], new = after.values[i];
            if (is_float ? isfinite(old) && !isfinite(new) : old != new)
                return fail("the value %.15g does not fit in %s", old, karat_type_name(type));
        }
    return true;
}

bool convert_tensor(karat_tensor **tensor, karat_type type)
{
    karat_tensor *converted = NULL;
    bool ok =
        check(karat_tensor_convert(*tensor, type, &converted)) && check_range(*tensor, converted);
    karat_tensor_free(ok ? *tensor : converted);
    if (ok)
        *tensor = converted;
    return ok;
}

Statistics statistics_of(const karat_tensor *tensor)
{
    Statistics result = {.least = NAN, .greatest = NAN};
    double total = 0;
    int64_t finite = 0;
    Block block = {0};
    while (read_block(tensor, &block))
        for (int64_t i = 0; i < block.count; i++) {
            double value = block.values[i];
            if (!isfinite(value)) {
                ++*(isnan(value) ? &result.nans : &result.infinities);
                continue;
            }
            if (finite == 0 || value < result.least)
                result.least = value;
            if (finite == 0 || value > result.greatest)
                result.greatest = value;
            total += value;
            finite++;
        }
    result.mean = finite ? total / (double)finite : NAN;
    return result;
}
