/* Reading a node's attributes: see operator.h. */
#include <stdio.h>
#include <string.h>

#include "core/operator.h"

static const Attribute *find(Call *call, const char *name, AttributeKind kind)
{
    const Attribute *attribute = node_attribute(call->node, name);
    if (!attribute || attribute->kind == kind)
        return attribute;
    call->mistyped_attribute = attribute->name;
    return NULL;
}

bool has_attribute(const Call *call, const char *name)
{
    return node_attribute(call->node, name) != NULL;
}

int64_t attribute_int(Call *call, const char *name, int64_t fallback)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_INT);
    return attribute ? attribute->ints[0] : fallback;
}

double attribute_float(Call *call, const char *name, float fallback)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_FLOAT);
    return attribute ? attribute->floats[0] : fallback;
}

const char *attribute_string(Call *call, const char *name, const char *fallback)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_STRING);
    return attribute ? attribute->strings[0] : fallback;
}

IntList attribute_ints(Call *call, const char *name)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_INTS);
    return attribute ? (IntList){attribute->ints, attribute->count, true} : (IntList){0};
}

FloatList attribute_floats(Call *call, const char *name)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_FLOATS);
    return attribute ? (FloatList){attribute->floats, attribute->count} : (FloatList){0};
}

StringList attribute_strings(Call *call, const char *name)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_STRINGS);
    return attribute ? (StringList){attribute->strings, attribute->count} : (StringList){0};
}

const Tensor *attribute_tensor(Call *call, const char *name)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_TENSOR);
    return attribute ? attribute->tensor : NULL;
}

const Graph *attribute_graph(Call *call, const char *name)
{
    const Attribute *attribute = find(call, name, ATTRIBUTE_GRAPH);
    return attribute ? attribute->graph : NULL;
}

Status attribute_choice(Call *call, const char *name, const char *const *choices, int *choice)
{
    const char *text = attribute_string(call, name, choices[0]);
    char known[256] = "";
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (strcmp(text, choices[*choice]) == 0)
            return STATUS_OK;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", choices[*choice]);
    }
    *choice = 0;
    return fail(STATUS_INVALID, "%s is \"%.100s\", and must be one of: %s", name, text, known);
}

Status input_ints(Call *call, int index, IntList *list)
{
    *list = (IntList){0};
    const Tensor *input = optional_input(call, index);
    if (!input)
        return STATUS_OK;
    REQUIRE(type_in(input->type, TYPES_INTEGER), "input %d must hold integers, and is %s", index,
            type_name(input->type));
    TRY(needs_data(call, index));
    int64_t *values, count = tensor_count(input);
    TRY_ALLOCATE(values, pool_allocate(&call->pool, (size_t)count, sizeof *values));
    convert_elements(TYPE_INT64, values, input->type, input->data, count);
    *list = (IntList){values, count, true};
    return STATUS_OK;
}

Status ints_from_attribute_or_input(Call *call, const char *name, int since, int index,
                                    IntList *list)
{
    if (call->opset >= since)
        return input_ints(call, index, list);
    *list = attribute_ints(call, name);
    return STATUS_OK;
}
