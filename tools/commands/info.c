/* karat info: what a model takes, gives and is made of. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/json.h"
#include "tools/cli/table.h"
#include "tools/command.h"
#include "tools/model/census.h"

/* Exporters keep class names and whole vocabularies in the metadata. --json has them in full. */
enum { LONGEST_METADATA = 76 };

typedef struct {
    bool graph, json;
    Strings shapes;
} Settings;

static const Option options[] = {
    {"--graph", "also list the nodes", FLAG(Settings, graph)},
    {SHAPE_OPTION(Settings, shapes)},
    {JSON_OPTION(Settings, json)},
    {0},
};

typedef struct {
    karat_model *model;
    Shape *shapes;
    OperatorUse *uses;
    size_t use_count;
    double macs; /* NaN if the recorded error says why they are not known */
} Facts;

typedef const karat_value_info *ValueGetter(const karat_model *model, size_t index);

static const char *domain_of(const karat_node_info *node)
{
    return *node->domain ? node->domain : "ai.onnx";
}

/* ---- Text */

static void add_values(Table *table, const char *side, const karat_model *model, ValueGetter *get)
{
    for (size_t i = 0; get(model, i); i++) {
        const karat_value_info *info = get(model, i);
        char *shape = declared_shape_text(info);
        table_cell(table, "%-11s", side);
        table_cell(table, "%s", info->name);
        table_cell(table, "%s%s%s", info->is_optional ? "optional " : "",
                   info->is_sequence ? "sequence of " : "", karat_type_name(info->type));
        table_cell(table, "%s", shape);
        free(shape);
    }
}

static void print_header(const karat_model *model)
{
    const karat_model_info *info = karat_model_describe(model);
    if (*info->producer)
        print_line("producer     %s %s", info->producer, info->producer_version);
    if (info->compiled_by)
        print_line("compiled by  karat %s", info->compiled_by);
    print_line("opset        %d (IR version %" PRId64 ")", info->opset, info->ir_version);
    for (size_t i = 0; i < karat_model_metadata_count(model); i++) {
        const char *key = karat_model_metadata_key(model, i);
        const char *value = karat_model_metadata(model, key);
        print_line("metadata     %s: %.*s%s", key, LONGEST_METADATA, value,
                   strlen(value) > LONGEST_METADATA ? "..." : "");
    }
    Table table = {.columns = "llll"};
    add_values(&table, "input", model, karat_model_input);
    add_values(&table, "output", model, karat_model_output);
    table_print(&table);
}

static void print_macs(const Facts *facts)
{
    if (isnan(facts->macs)) {
        print_line("MACs         unknown: %s", last_error());
        return;
    }
    char *inputs = NULL;
    for (size_t i = 0; i < karat_model_input_count(facts->model); i++)
        if (facts->shapes[i].rank >= 0)
            append_text(&inputs, "%s%s", inputs ? ", " : " for ",
                        shape_text(facts->shapes[i].rank, facts->shapes[i].dims).text);
    print_line("MACs         %.0f (%.3g G)%s", facts->macs, facts->macs / 1e9,
               inputs ? inputs : "");
    free(inputs);
}

static void print_operators(const Facts *facts)
{
    Table table = {.columns = "rlll"};
    table_headings(&table, "nodes|operator|domain|");
    for (size_t i = 0; i < facts->use_count; i++) {
        const karat_node_info *node = facts->uses[i].example;
        table_cell(&table, "%zu", facts->uses[i].nodes);
        table_cell(&table, "%s", node->op_type);
        table_cell(&table, "%s", domain_of(node));
        table_cell(&table, "%s", node->supported ? "" : "unsupported");
    }
    putchar('\n');
    table_print(&table);
}

static void append_names(char **text, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        append_text(text, "%s%s", i ? ", " : "", *names[i] ? names[i] : "-");
}

static void print_graph(const karat_model *model)
{
    Table table = {.columns = "lll"};
    table_headings(&table, "node|operator|inputs -> outputs");
    for (size_t i = 0; i < karat_model_node_count(model); i++) {
        const karat_node_info *node = karat_model_node(model, i);
        char *flow = NULL;
        append_names(&flow, node->inputs, node->input_count);
        append_text(&flow, "%s", flow ? " -> " : "-> ");
        append_names(&flow, node->outputs, node->output_count);
        table_cell(&table, "%s", node->name);
        table_cell(&table, "%s", node->op_type);
        table_cell(&table, "%s", flow);
        free(flow);
    }
    putchar('\n');
    table_print(&table);
}

static void print_as_text(const Facts *facts, bool graph)
{
    const karat_model_info *info = karat_model_describe(facts->model);
    print_header(facts->model);
    print_line("nodes        %zu", karat_model_node_count(facts->model));
    print_line("parameters   %" PRId64, info->parameters);
    print_macs(facts);
    print_line("unsupported  %s", info->unsupported ? info->unsupported : "nothing");
    print_operators(facts);
    if (graph)
        print_graph(facts->model);
}

/* ---- JSON */

static json_t *values_as_json(const karat_model *model, ValueGetter *get)
{
    json_t *list = json_array();
    for (size_t i = 0; get(model, i); i++) {
        const karat_value_info *info = get(model, i);
        json_t *names =
            info->rank < 0 ? json_null() : json_texts(info->dim_names, (size_t)info->rank);
        json_array_append_new(list, json_pack("{so ss so so sb sb}", "name", json_text(info->name),
                                              "type", karat_type_name(info->type), "shape",
                                              json_shape(info->rank, info->dims), "dim_names",
                                              names, "sequence", info->is_sequence, "optional",
                                              info->is_optional));
    }
    return list;
}

static json_t *metadata_as_json(const karat_model *model)
{
    json_t *metadata = json_object();
    for (size_t i = 0; i < karat_model_metadata_count(model); i++) {
        const char *key = karat_model_metadata_key(model, i);
        json_t *spelled = json_text(key);
        json_object_set_new(metadata, json_string_value(spelled),
                            json_text(karat_model_metadata(model, key)));
        json_decref(spelled);
    }
    return metadata;
}

static json_t *operator_as_json(const karat_node_info *node)
{
    return json_pack("{so so sb}", "op", json_text(node->op_type), "domain",
                     json_text(domain_of(node)), "supported", node->supported);
}

static json_t *operators_as_json(const Facts *facts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < facts->use_count; i++) {
        json_t *use = operator_as_json(facts->uses[i].example);
        json_object_set_new(use, "count", json_integer((json_int_t)facts->uses[i].nodes));
        json_array_append_new(list, use);
    }
    return list;
}

static json_t *graph_as_json(const karat_model *model)
{
    json_t *list = json_array();
    for (size_t i = 0; i < karat_model_node_count(model); i++) {
        const karat_node_info *node = karat_model_node(model, i);
        json_t *entry = operator_as_json(node);
        json_object_set_new(entry, "node", json_text(node->name));
        json_object_set_new(entry, "inputs", json_texts(node->inputs, node->input_count));
        json_object_set_new(entry, "outputs", json_texts(node->outputs, node->output_count));
        json_array_append_new(list, entry);
    }
    return list;
}

static void print_as_json(const Facts *facts, bool graph)
{
    const karat_model *model = facts->model;
    const karat_model_info *info = karat_model_describe(model);
    json_t *document = json_object();
    json_object_set_new(document, "producer", json_text(info->producer));
    json_object_set_new(document, "producer_version", json_text(info->producer_version));
    json_object_set_new(document, "compiled_by", json_text(info->compiled_by));
    json_object_set_new(document, "opset", json_integer(info->opset));
    json_object_set_new(document, "ir_version", json_integer(info->ir_version));
    json_object_set_new(document, "metadata", metadata_as_json(model));
    json_object_set_new(document, "inputs", values_as_json(model, karat_model_input));
    json_object_set_new(document, "outputs", values_as_json(model, karat_model_output));
    json_object_set_new(document, "nodes", json_integer((json_int_t)karat_model_node_count(model)));
    json_object_set_new(document, "parameters", json_integer(info->parameters));
    json_object_set_new(document, "macs", json_finite(facts->macs));
    json_object_set_new(document, "unsupported", json_text(info->unsupported));
    json_object_set_new(document, "operators", operators_as_json(facts));
    if (graph)
        json_object_set_new(document, "graph", graph_as_json(model));
    print_json(document);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Facts facts = {0};
    if (!check(karat_model_open(arguments.items[0], &facts.model)))
        return exit_status(false);

    facts.shapes = allocate(karat_model_input_count(facts.model), sizeof *facts.shapes);
    bool ok = read_shapes(settings->shapes, facts.model, facts.shapes);
    if (ok) {
        facts.uses = count_operators(facts.model, &facts.use_count);
        if (!count_macs(facts.model, facts.shapes, &facts.macs))
            facts.macs = NAN;
        (settings->json ? print_as_json : print_as_text)(&facts, settings->graph);
    }
    free(facts.uses);
    free(facts.shapes);
    karat_model_free(facts.model);
    return exit_status(ok);
}

const Command info_command = {
    .name = "info",
    .arguments = "MODEL",
    .summary = "Describe a model, and say whether Karat can run it",
    .details = "Gives its inputs, outputs, opset, operators, parameters and the multiply-adds "
               "(MACs) of a run.\n\n    karat info model.onnx --shape images=1x3x640x640",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};
