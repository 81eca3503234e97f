/* Binds nodes to operators, and names in one message all that cannot run. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "api/internal.h"
#include "ops/shape/dropout.h"
#include "ops/table.h"

/* Parts of the standard that Karat leaves out on purpose. */
static const struct {
    const char *domain, *name /* NULL: the whole domain */, *reason;
} left_out[] = {
    {"ai.onnx.ml", NULL, "classical machine learning"},
    {"ai.onnx.training", NULL, "training"},
    {"ai.onnx.preview.training", NULL, "training"},
    {"ai.onnx.preview", NULL, "a preview operator"},
    {"", "ImageDecoder", "image decoding"},
    {"", "RegexFullMatch", "strings"},
    {"", "StringConcat", "strings"},
    {"", "StringNormalizer", "strings"},
    {"", "StringSplit", "strings"},
    {"", "TfIdfVectorizer", "strings"},
};

/* A list with commas, in which nothing stands twice. It leaves room in an error message for the
 * words around it. */
typedef struct {
    char text[900];
    size_t length;
    bool full;
} List;

static bool list_has(const List *list, const char *item)
{
    size_t length = strlen(item);
    for (const char *at = list->text; (at = strstr(at, item)); at++)
        if ((at == list->text || at[-1] == ' ') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

PRINTF_LIKE(2) static void list_add(List *list, const char *format, ...)
{
    static const char more[] = "and more";
    char item[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item, sizeof item, format, arguments);
    va_end(arguments);
    if (list->full || list_has(list, item))
        return;
    list->full = list->length + strlen(item) + sizeof ", , " + sizeof more > sizeof list->text;
    list->length += (size_t)snprintf(list->text + list->length, sizeof list->text - list->length,
                                     "%s%s", list->length ? ", " : "", list->full ? more : item);
}

/* Any later opset may change what any operator means, and a wrong answer is worse than none. */
static bool is_too_new(const Node *node)
{
    return !*node->domain && node->opset > NEWEST_OPSET;
}

static const char *reason_left_out(const Node *node)
{
    for (size_t i = 0; i < sizeof left_out / sizeof *left_out; i++)
        if (strcmp(left_out[i].domain, node->domain) == 0 &&
            (!left_out[i].name || strcmp(left_out[i].name, node->op_type) == 0))
            return left_out[i].reason;
    return NULL;
}

static void list_missing(List *list, const Node *node)
{
    const char *separator = *node->domain ? "::" : "", *reason = reason_left_out(node);
    if (is_too_new(node))
        list_add(list, "opset %d (the newest that this release knows is %d)", node->opset,
                 NEWEST_OPSET);
    else if (reason)
        list_add(list, "%s%s%s (%s)", node->domain, separator, node->op_type, reason);
    else if (operator_find(node->domain, node->op_type, INT_MAX))
        list_add(list, "%s%s%s (not at opset %d)", node->domain, separator, node->op_type,
                 node->opset);
    else
        list_add(list, "%s%s%s", node->domain, separator, node->op_type);
}

static void bind_graph(Graph *graph, const Operator *custom, List *missing)
{
    for (int n = 0; n < graph->node_count; n++) {
        Node *node = &graph->nodes[n];
        if (!node->op && !is_too_new(node))
            node->op = operator_find(node->domain, node->op_type, node->opset);
        if (dropout_that_may_draw(graph, node))
            node->op = dropout_that_may_draw(graph, node);
        if (!node->op && custom && strcmp(custom->name, node->op_type) == 0 &&
            strcmp(custom->domain, node->domain) == 0)
            node->op = custom;
        if (!node->op && !missing->full)
            list_missing(missing, node);
        for (int i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].kind == ATTRIBUTE_GRAPH)
                bind_graph(node->attributes[i].graph, custom, missing);
    }
}

Status model_bind(karat_model *model, const Operator *custom)
{
    Graph *graph = &model->onnx.graph;
    List missing = {0};
    bind_graph(graph, custom, &missing);
    for (int i = 0; i < model->onnx.unsupported_count; i++)
        list_add(&missing, "%s", model->onnx.unsupported[i]);

    for (int n = 0; n < graph->node_count; n++)
        model->nodes[n].supported = graph->nodes[n].op != NULL;
    const char *text = NULL;
    if (missing.length > 0)
        TRY_ALLOCATE(text, pool_string(&model->pool, missing.text, missing.length));
    model->info.unsupported = text;
    return STATUS_OK;
}
