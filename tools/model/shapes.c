#include "tools/model/shapes.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"

static Shape make_shape(int rank, const int64_t *dims)
{
    Shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = dims[i];
    return shape;
}

Shape shape_of(const karat_tensor *tensor)
{
    return make_shape(karat_tensor_rank(tensor), karat_tensor_dims(tensor));
}

size_t input_index(const karat_model *model, const char *name)
{
    size_t index = 0;
    while (index < karat_model_input_count(model) &&
           strcmp(karat_model_input(model, index)->name, name) != 0)
        index++;
    return index;
}

char *declared_shape_text(const karat_value_info *info)
{
    if (info->rank < 0)
        return format_text("any shape");
    char *text = NULL;
    bool has_names = false;
    for (int i = 0; i < info->rank; i++) {
        const char *name = info->dim_names[i];
        has_names |= info->dims[i] < 0 && name;
        if (info->dims[i] < 0)
            append_text(&text, "%s%s", i ? " x " : "", name ? name : "?");
        else
            append_text(&text, "%s%" PRId64, i ? " x " : "", info->dims[i]);
    }
    if (has_names)
        return text;
    free(text);
    return format_text("%s", shape_text(info->rank, info->dims).text);
}

bool parse_sizes(const char *text, Shape *shape)
{
    shape->rank = 0;
    if (strcmp(text, "scalar") == 0)
        return true;
    for (char *end;; text = end + 1) {
        if (shape->rank == KARAT_MAX_RANK || !isdigit((unsigned char)*text))
            return false;
        errno = 0;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        if (errno != 0 || !strchr("xX,", *end))
            return false;
        if (!*end)
            return true;
    }
}

static bool check_fits(const Shape *shape, const karat_value_info *info)
{
    bool fits = info->rank < 0 || info->rank == shape->rank;
    for (int i = 0; fits && i < info->rank; i++)
        fits = info->dims[i] < 0 || info->dims[i] == shape->dims[i];
    if (!fits) {
        char *declared = declared_shape_text(info);
        set_error("input \"%s\" of the model takes %s", info->name, declared);
        free(declared);
    }
    return fits;
}

static bool read_shape(const char *option, const karat_model *model, Shape *shapes)
{
    size_t count = karat_model_input_count(model), index = 0;
    const char *equals = strrchr(option, '=');
    if (equals) {
        char *name = format_text("%.*s", (int)(equals - option), option);
        index = input_index(model, name);
        free(name);
        if (index == count)
            return fail("the model has no input of that name (karat info lists them)");
    } else if (count != 1) {
        return fail("the model has %zu inputs, so name one, as in NAME=%s", count, option);
    }
    if (!parse_sizes(equals ? equals + 1 : option, &shapes[index]))
        return fail("expected up to %d sizes, such as 1x3x224x224", KARAT_MAX_RANK);
    return check_fits(&shapes[index], karat_model_input(model, index));
}

bool read_shapes(Strings options, const karat_model *model, Shape *shapes)
{
    for (size_t i = 0; i < karat_model_input_count(model); i++)
        shapes[i] =
            make_shape(karat_model_input(model, i)->rank, karat_model_input(model, i)->dims);
    for (size_t i = 0; i < options.count; i++)
        if (!read_shape(options.items[i], model, shapes))
            return failed_in("--shape %s", options.items[i]);
    return true;
}

static int64_t size_named(const karat_model *model, const Shape *shapes, const char *name)
{
    for (size_t i = 0; i < karat_model_input_count(model); i++) {
        const karat_value_info *info = karat_model_input(model, i);
        for (int axis = 0; axis < info->rank && axis < shapes[i].rank; axis++) {
            const char *other = info->dim_names[axis];
            if (other && strcmp(other, name) == 0 && shapes[i].dims[axis] >= 0)
                return shapes[i].dims[axis];
        }
    }
    return -1;
}

bool settle_shape(const karat_model *model, Shape *shapes, size_t index)
{
    const karat_value_info *info = karat_model_input(model, index);
    Shape *shape = &shapes[index];
    bool settled = shape->rank >= 0;
    for (int axis = 0; axis < info->rank; axis++) {
        const char *name = info->dim_names[axis];
        if (shape->dims[axis] < 0 && name)
            shape->dims[axis] = size_named(model, shapes, name);
        if (shape->dims[axis] < 0 && (axis == 0 || (name && strcasestr(name, "batch"))))
            shape->dims[axis] = 1;
        settled &= shape->dims[axis] >= 0;
    }
    if (!settled) {
        char *declared = declared_shape_text(info);
        set_error("input \"%s\" takes %s: choose its sizes with --shape %s=AxBx...", info->name,
                  declared, info->name);
        free(declared);
    }
    return settled;
}
