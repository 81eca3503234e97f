/* A model may define functions and call them like operators. Each call is replaced by a copy of the
 * body, so nothing after the importer knows of functions. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "onnx/importer.h"

Status charge_inlining(const Scope *scope, size_t bytes)
{
    if (!scope->frame)
        return STATUS_OK;
    if (bytes > scope->importer->inlining_allowance)
        return fail(STATUS_LIMIT, "inlining the model's functions passes the limit of %d MiB",
                    MAX_INLINED_MIB);
    scope->importer->inlining_allowance -= bytes;
    return STATUS_OK;
}

/* The three parts that identify a function, as one name. The lengths keep them apart. */
static Status function_key(Pool *pool, const char *domain, const char *name, const char *overload,
                           char **key)
{
    enum { TWO_LENGTHS = 48 };
    domain = canonical_domain(domain);
    size_t size = strlen(domain) + strlen(name) + strlen(overload) + TWO_LENGTHS;
    TRY_ALLOCATE(*key, pool_allocate(pool, size, 1));
    snprintf(*key, size, "%zu %zu %s%s%s", strlen(domain), strlen(name), domain, name, overload);
    return STATUS_OK;
}

Status index_functions(Importer *importer)
{
    for (size_t i = 0; i < importer->proto->n_functions; i++) {
        const Onnx__Function *function = importer->proto->functions[i];
        if (function->n_defaults > MAX_ATTRIBUTES)
            return fail(STATUS_LIMIT, "function \"%s\" passes the limit of %d attributes",
                        function->name, MAX_ATTRIBUTES);
        char *key;
        TRY(function_key(&importer->scratch, function->domain, function->name, function->overload,
                         &key));
        TRY(names_set(&importer->functions, key, (int)i));
    }
    return STATUS_OK;
}

Status find_function(Importer *importer, const Onnx__Node *node, const Onnx__Function **function)
{
    *function = NULL;
    if (importer->functions.count == 0)
        return STATUS_OK;
    char *key;
    int index;
    TRY(function_key(&importer->scratch, node->domain, node->op_type, node->overload, &key));
    if (names_find(&importer->functions, key, &index))
        *function = importer->proto->functions[index];
    return STATUS_OK;
}

static const Onnx__Attribute *find_attribute(Onnx__Attribute *const *list, size_t count,
                                             const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(list[i]->name, name) == 0)
            return list[i];
    return NULL;
}

/* Replaces a reference by what the call gives, which may be a reference again; failing that, by
 * the function's default. */
static Status follow(const Onnx__Attribute **attribute, const Scope **scope)
{
    if (!*attribute || !*(*attribute)->ref_attr_name)
        return STATUS_OK;
    const char *name = (*attribute)->ref_attr_name;
    const Frame *frame = (*scope)->frame;
    REQUIRE(frame, "it refers to the attribute \"%s\" of a function, and is not inside one", name);

    const Scope *caller = frame->caller;
    *attribute = find_attribute(frame->call->attribute, frame->call->n_attribute, name);
    TRY(follow(attribute, &caller));
    if (*attribute)
        *scope = caller;
    else
        *attribute = find_attribute(frame->function->defaults, frame->function->n_defaults, name);
    return STATUS_OK;
}

Status follow_reference(const Onnx__Attribute **attribute, const Scope **scope)
{
    const Onnx__Attribute *written = *attribute;
    const Scope *user = *scope;
    TRY(follow(attribute, scope));
    if (!*attribute || *attribute == written)
        return STATUS_OK;
    return charge_inlining(user, protobuf_c_message_get_packed_size(&(*attribute)->base));
}

/* The call's own name, or the function's with a number that no other call has. */
static Status make_prefix(const Scope *caller, Frame *frame)
{
    if (*frame->call->name)
        return scope_keep_name(caller, frame->call->name, &frame->prefix);
    char label[128];
    snprintf(label, sizeof label, "%.100s_%" PRIu64, frame->function->name,
             caller->importer->node_count - 1);
    return scope_keep_name(caller, label, &frame->prefix);
}

static Status pass_arguments(Scope *body, Frame *frame)
{
    const Onnx__Function *function = frame->function;
    const Onnx__Node *call = frame->call;
    REQUIRE(call->n_input <= function->n_input && call->n_output <= function->n_output,
            "it has %zu inputs and %zu outputs, and the function has %zu and %zu", call->n_input,
            call->n_output, function->n_input, function->n_output);
    if (call->n_attribute > MAX_ATTRIBUTES)
        return fail(STATUS_LIMIT, "a call of \"%s\" passes the limit of %d attributes",
                    function->name, MAX_ATTRIBUTES);

    int value;
    for (size_t i = 0; i < function->n_input; i++) {
        TRY(scope_resolve(frame->caller, i < call->n_input ? call->input[i] : "", &value));
        TRY(names_set(&body->values, function->input[i], value));
    }
    for (size_t i = 0; i < call->n_output; i++) {
        TRY(scope_resolve(frame->caller, call->output[i], &value));
        if (value != NO_VALUE)
            TRY(names_set(&frame->results, function->output[i], value));
    }
    return STATUS_OK;
}

/* An output that is one of the function's inputs, or is returned twice, has no node yet. */
static Status return_results(const Scope *body, const Frame *frame)
{
    for (size_t i = 0; i < frame->call->n_output; i++) {
        int wanted, made;
        TRY(scope_resolve(frame->caller, frame->call->output[i], &wanted));
        if (wanted == NO_VALUE)
            continue;
        TRY(scope_resolve(body, frame->function->output[i], &made));
        REQUIRE(made != NO_VALUE, "output %zu of the function is left out", i);
        if (made != wanted)
            TRY(add_identity(body, made, wanted));
    }
    return STATUS_OK;
}

static Status expand(Scope *body, Frame *frame)
{
    const Onnx__Function *function = frame->function;
    for (const Frame *outer = frame->caller->frame; outer; outer = outer->caller->frame)
        REQUIRE(outer->function != function, "the function calls itself");
    TRY(charge_inlining(body, protobuf_c_message_get_packed_size(&function->base)));
    TRY(read_opsets(function->opset_import, function->n_opset_import, &frame->opsets));
    TRY(make_prefix(frame->caller, frame));
    TRY(pass_arguments(body, frame));
    TRY(import_nodes(body, function->node, function->n_node));
    return return_results(body, frame);
}

Status inline_call(const Scope *caller, const Onnx__Node *call, const Onnx__Function *function)
{
    Frame frame = {.function = function, .call = call, .caller = caller};
    Scope body = {caller->importer, caller->builder, .frame = &frame};
    TRY(nest(caller->importer));
    Status status = expand(&body, &frame);
    caller->importer->nesting--;
    names_free(&body.values);
    names_free(&frame.opsets);
    names_free(&frame.results);
    return status;
}
