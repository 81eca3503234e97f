#include "values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/types.h"
#include "guards.h"

size_t values_place(Values *values, const char *name)
{
    for (size_t i = 0; i < values->count; i++)
        if (strcmp(values->names[i], name) == 0)
            return i;
    if (values->count == MOST_VALUES)
        abort();
    values->names[values->count] = name;
    return values->count++;
}

void values_release(Values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        karat_tensor_free(values->tensors[i]);
        values->tensors[i] = NULL;
    }
}

static karat_tensor *guarded_tensor(karat_type type, int rank, const int64_t *dims)
{
    size_t bytes = karat_type_size(type);
    for (int axis = 0; axis < rank; axis++)
        bytes *= (size_t)dims[axis];
    karat_tensor *tensor;
    if (karat_tensor_wrap(type, rank, dims, guarded_allocate(bytes), &tensor) != KARAT_OK)
        abort();
    return tensor;
}

static void fill(karat_tensor *tensor, uint64_t *state)
{
    Type type = (Type)karat_tensor_type(tensor);
    bool is_byte = type == TYPE_INT8 || type == TYPE_UINT8;
    char *element = karat_tensor_data(tensor);
    for (int64_t i = karat_tensor_count(tensor); i > 0; i--, element += type_size(type)) {
        *state = *state * 6364136223846793005U + 1442695040888963407U;
        double unit = (double)(*state >> 11) * 0x1p-53;
        double x = type_is_float(type) ? 4 * unit - 2
                   : is_byte           ? type_lowest(type) + floor(256 * unit)
                                       : floor(2 * unit);
        convert_elements(type, element, TYPE_FLOAT64, &x, 1);
    }
}

bool make_inputs(const karat_model *model, int variant, Values *inputs)
{
    bool open = false;
    uint64_t state = (uint64_t)variant + karat_model_node_count(model);
    for (size_t i = 0; i < karat_model_input_count(model); i++) {
        const karat_value_info *info = karat_model_input(model, i);
        int64_t dims[KARAT_MAX_RANK];
        for (int axis = 0; axis < info->rank; axis++) {
            const char *name = info->dim_names[axis], *bar = name ? strchr(name, '|') : NULL;
            dims[axis] = !bar          ? llabs(info->dims[axis])
                         : variant > 0 ? strtoll(bar + 1, NULL, 10) + variant - 1
                                       : strtoll(name, NULL, 10);
            open |= bar != NULL;
        }
        karat_tensor *tensor = guarded_tensor(info->type, info->rank, dims);
        fill(tensor, &state);
        inputs->tensors[values_place(inputs, info->name)] = tensor;
    }
    return open;
}

bool feed(karat_session *session, const Values *values)
{
    for (size_t i = 0; i < values->count; i++)
        if (karat_session_set_input(session, values->names[i], values->tensors[i]) != KARAT_OK)
            return false;
    return true;
}

bool compute(karat_session *session, Values *values, const Values *forms)
{
    values_release(values);
    if (karat_session_select_outputs(session, values->names, values->count) != KARAT_OK)
        return false;
    for (size_t i = 0; forms && i < values->count; i++) {
        const karat_tensor *form = forms->tensors[i];
        values->tensors[i] = guarded_tensor(karat_tensor_type(form), karat_tensor_rank(form),
                                            karat_tensor_dims(form));
        if (karat_session_bind_output(session, values->names[i], values->tensors[i]) != KARAT_OK)
            return false;
    }
    if (karat_session_run(session) != KARAT_OK)
        return false;
    for (size_t i = 0; !forms && i < values->count; i++)
        if (karat_tensor_keep(karat_session_output(session, i), &values->tensors[i]) != KARAT_OK)
            return false;
    return true;
}

bool same_form(const karat_tensor *a, const karat_tensor *b)
{
    int rank = karat_tensor_rank(a);
    return karat_tensor_type(a) == karat_tensor_type(b) && rank == karat_tensor_rank(b) &&
           memcmp(karat_tensor_dims(a), karat_tensor_dims(b), (size_t)rank * sizeof(int64_t)) == 0;
}

bool same_bits(const karat_tensor *a, const karat_tensor *b)
{
    return same_form(a, b) &&
           memcmp(karat_tensor_data(a), karat_tensor_data(b), karat_tensor_bytes(a)) == 0;
}

Difference difference(const karat_tensor *actual, const karat_tensor *expected)
{
    enum { CHUNK = 512 };
    Difference found = {0};
    for (int64_t first = 0, total = karat_tensor_count(actual); first < total; first += CHUNK) {
        double x[CHUNK], y[CHUNK];
        int64_t count = total - first < CHUNK ? total - first : CHUNK;
        karat_tensor_read(actual, first, count, x);
        karat_tensor_read(expected, first, count, y);
        for (int64_t i = 0; i < count; i++) {
            if (isfinite(y[i]) && fabs(y[i]) > found.peak)
                found.peak = fabs(y[i]);
            if (x[i] == y[i] || (isnan(x[i]) && isnan(y[i])))
                continue;
            double error = isnan(x[i] - y[i]) ? INFINITY : fabs(x[i] - y[i]);
            found.count++;
            if (error > found.largest) {
                found.largest = error;
                found.worst = first + i;
            }
        }
    }
    return found;
}
