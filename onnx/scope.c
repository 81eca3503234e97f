/* Names to values. A subgraph may read the values of the graphs around it: each such value becomes
 * an extra input of the node that owns the subgraph, and a value of the subgraph's own. */
#include <stdio.h>
#include <string.h>

#include "onnx/importer.h"

Status scope_keep_name(const Scope *scope, const char *name, const char **kept)
{
    if (!scope->frame || !*name)
        return keep_text(scope->importer, name, kept);
    size_t size = strlen(scope->frame->prefix) + strlen(name) + sizeof "/";
    char *text;
    TRY(charge_inlining(scope, size));
    TRY_ALLOCATE(text, pool_allocate(scope->importer->pool, size, 1));
    snprintf(text, size, "%s/%s", scope->frame->prefix, name);
    *kept = text;
    return STATUS_OK;
}

static Status add_value(Importer *importer, Builder *builder, const char *kept_name, int *value)
{
    if (++importer->value_count > MAX_VALUES)
        return fail(STATUS_LIMIT, "the model passes the limit of %d values", MAX_VALUES);
    Graph *graph = builder->graph;
    size_t count = (size_t)graph->value_count;
    Value *values;
    TRY_ALLOCATE(builder->notes,
                 pool_grow(&importer->scratch, builder->notes, count, sizeof *builder->notes));
    TRY_ALLOCATE(values, pool_grow(importer->pool, graph->values, count, sizeof *values));
    graph->values = values;
    values[count] = (Value){.name = kept_name, .producer = NO_NODE};
    *value = graph->value_count++;
    return STATUS_OK;
}

Status scope_define(Scope *scope, const char *name, int *value)
{
    REQUIRE(!names_find(&scope->values, name, value), "the value \"%s\" is defined twice", name);

    /* A function's body writes its results straight into the values of the caller. */
    bool is_function_body = scope->frame && !scope->outer;
    if (!is_function_body || !names_find(&scope->frame->results, name, value)) {
        const char *kept;
        TRY(scope_keep_name(scope, name, &kept));
        TRY(add_value(scope->importer, scope->builder, kept, value));
    }
    return names_set(&scope->values, name, *value);
}

/* Turns `*value`, of the graph of `home`, into a value of the graph of `builder`, inside it. */
static Status capture(Importer *importer, Builder *builder, const Builder *home, int *value)
{
    if (builder == home)
        return STATUS_OK;
    TRY(capture(importer, builder->outer, home, value));

    Graph *graph = builder->graph;
    ValueNote *note = &builder->outer->notes[*value];
    if (note->captured_by != graph) {
        Owner *owner = builder->owner;
        int slot = node_reads(owner->node);
        TRY(add_value(importer, builder, builder->outer->graph->values[*value].name,
                      &note->captured_as));
        TRY_ALLOCATE(owner->captured, pool_grow(&importer->scratch, owner->captured,
                                                (size_t)owner->node->capture_count, sizeof(int)));
        TRY_ALLOCATE(graph->captures, pool_grow(importer->pool, graph->captures,
                                                (size_t)graph->capture_count, sizeof(Capture)));
        owner->captured[owner->node->capture_count++] = *value;
        graph->captures[graph->capture_count++] = (Capture){note->captured_as, slot};
        note->captured_by = graph;
    }
    *value = note->captured_as;
    return STATUS_OK;
}

Status scope_resolve(const Scope *scope, const char *name, int *value)
{
    *value = NO_VALUE;
    if (!*name)
        return STATUS_OK;
    const Scope *home = scope;
    while (home && !names_find(&home->values, name, value))
        home = home->outer;
    REQUIRE(home, "\"%s\" is not an input, an initializer or the output of a node", name);
    if (*value == NO_VALUE)
        return STATUS_OK;

    if (home->builder->notes[*value].unsupported_type)
        note_unsupported_type(scope->importer, home->builder->notes[*value].unsupported_type);
    return capture(scope->importer, scope->builder, home->builder, value);
}
