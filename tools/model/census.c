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

static bool feed_zeros(karat_session *session, Shape *shapes, size_t index)
{
    const karat_model *model = karat_session_model(session);
    const karat_value_info *info = karat_model_input(model, index);
    if (info->is_optional)
        return true;
    if (info->is_sequence || info->type == KARAT_UNDEFINED)
        return fail("input \"%s\" is not a tensor of a declared type", info->name);
    karat_tensor *zeros = NULL;
    bool ok =
        settle_shape(model, shapes, index) &&
        check(karat_tensor_create(info->type, shapes[index].rank, shapes[index].dims, &zeros)) &&
        check(karat_session_set_input(session, info->name, zeros));
    karat_tensor_free(zeros);
    return ok;
}

bool count_macs(karat_model *model, Shape *shapes, double *macs)
{
    if (karat_model_describe(model)->unsupported)
        return fail("the model cannot run");
    karat_session *session;
    bool ok = check(karat_session_create(model, &session));
    for (size_t i = 0; ok && i < karat_model_input_count(model); i++)
        ok = feed_zeros(session, shapes, i);
    ok = ok && check(karat_session_count_macs(session, macs));
    karat_session_free(session);
    return ok;
}
