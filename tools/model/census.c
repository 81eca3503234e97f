#include "tools/model/census.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"

static int by_operator(const void *a, const void *b)
{
    const karat_node_info *x = ((const OperatorUse *)a)->example;
    const karat_node_info *y = ((const OperatorUse *)b)->example;
    int order = strcmp(x->domain, y->domain);
    return order ? order : strcmp(x->op_type, y->op_type);
}

static int commonest_first(const void *a, const void *b)
{
    size_t x = ((const OperatorUse *)a)->nodes, y = ((const OperatorUse *)b)->nodes;
    return x == y ? by_operator(a, b) : (x < y) - (x > y);
}

OperatorUse *count_operators(const karat_model *model, size_t *count)
{
    size_t nodes = karat_model_node_count(model);
    OperatorUse *uses = allocate(nodes, sizeof *uses);
    for (size_t i = 0; i < nodes; i++)
        uses[i] = (OperatorUse){karat_model_node(model, i), 1};
    qsort(uses, nodes, sizeof *uses, by_operator);

    *count = 0;
    for (size_t i = 0; i < nodes; i++) {
        if (*count > 0 && by_operator(&uses[*count - 1], &uses[i]) == 0)
            uses[*count - 1].nodes++;
        else
            uses[(*count)++] = uses[i];
    }
    qsort(uses, *count, sizeof *uses, commonest_first);
    return uses;
}

/* Memory from calloc costs nothing until it is read, however large an input the model declares. */
static bool feed_zeros(karat_session *session, const karat_value_info *info, const Shape *shape,
                       void **memory)
{
    double bytes = (double)karat_type_size(info->type);
    for (int axis = 0; axis < shape->rank; axis++)
        bytes *= (double)shape->dims[axis];
    *memory = bytes < (double)PTRDIFF_MAX ? calloc((size_t)bytes + 1, 1) : NULL;
    if (!*memory)
        return fail("input \"%s\" is too large for this machine", info->name);
    karat_tensor *zeros;
    bool ok = check(karat_tensor_wrap(info->type, shape->rank, shape->dims, *memory, &zeros)) &&
              check(karat_session_set_input(session, info->name, zeros));
    karat_tensor_free(zeros);
    return ok;
}

bool count_macs(karat_model *model, Shape *shapes, double *macs)
{
    if (karat_model_describe(model)->unsupported)
        return fail("the model cannot run");
    size_t count = karat_model_input_count(model);
    void **memory = allocate(count, sizeof *memory);
    karat_session *session;
    bool ok = check(karat_session_create(model, &session));
    for (size_t i = 0; ok && i < count; i++) {
        const karat_value_info *info = karat_model_input(model, i);
        if (info->is_optional)
            continue;
        if (info->is_sequence || info->type == KARAT_UNDEFINED)
            ok = fail("input \"%s\" is not a tensor of a declared type", info->name);
        else
            ok =
                settle_shape(model, shapes, i) && feed_zeros(session, info, &shapes[i], &memory[i]);
    }
    ok = ok && check(karat_session_count_macs(session, macs));
    karat_session_free(session);
    for (size_t i = 0; i < count; i++)
        free(memory[i]);
    free(memory);
    return ok;
}
