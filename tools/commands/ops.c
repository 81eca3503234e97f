/* karat ops: the operator table, as a list, as JSON or as the page docs/operators.md. */
#include <stdlib.h>
#include <string.h>

#include "tools/cli/json.h"
#include "tools/cli/table.h"
#include "tools/command.h"

typedef struct {
    bool markdown, json;
} Settings;

static const Option options[] = {
    {"--markdown", "print the page docs/operators.md", FLAG(Settings, markdown)},
    {JSON_OPTION(Settings, json)},
    {0},
};

typedef struct {
    karat_operator_info *items;
    size_t count;
} Operators;

static const char *domain_of(const karat_operator_info *op)
{
    return *op->domain ? op->domain : "ai.onnx";
}

static Strings type_names(const karat_operator_info *op)
{
    Strings names = {0};
    for (int type = 1; type < KARAT_SEQUENCE; type++)
        if ((op->types >> type & 1) && karat_type_size((karat_type)type))
            strings_add(&names, karat_type_name((karat_type)type));
    return names;
}

/* All of them if `name` is NULL. */
static bool select_operators(const char *name, Operators *selected)
{
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < karat_operator_count(); i++) {
        const karat_operator_info *op = karat_operator(i);
        if (!name || strcasecmp(op->name, name) == 0)
            *APPEND(selected->items, selected->count) = *op;
        else
            consider_spelling(&suggestion, op->name);
    }
    if (selected->count > 0)
        return true;
    if (suggestion.best)
        return fail("Karat has no operator \"%s\" (did you mean %s?)", name, suggestion.best);
    return fail("Karat has no operator \"%s\" (karat ops lists them)", name);
}

static void print_list(Operators ops)
{
    Table table = {.columns = "llll"};
    table_headings(&table, "operator|domain|opsets|fast path");
    for (size_t i = 0; i < ops.count; i++) {
        const karat_operator_info *op = &ops.items[i];
        table_cell(&table, "%s", op->name);
        table_cell(&table, "%s", domain_of(op));
        table_cell(&table, "%d-%d", op->first_opset, op->last_opset);
        table_cell(&table, "%s", op->fast_path ? op->fast_path : "");
    }
    table_print(&table);
}

static void print_details(Operators ops)
{
    for (size_t i = 0; i < ops.count; i++) {
        const karat_operator_info *op = &ops.items[i];
        printf("%s%s (%s)\n", i ? "\n" : "", op->name, domain_of(op));
        printf("  opsets     %d to %d\n  types     ", op->first_opset, op->last_opset);
        Strings types = type_names(op);
        for (size_t t = 0; t < types.count; t++)
            printf(" %s", types.items[t]);
        strings_release(&types);
        printf("\n  fast path  %s\n", op->fast_path ? op->fast_path : "none: runs the reference");
        printf("  source     %s\n", op->source);
    }
}

static void print_markdown(Operators ops)
{
    puts("# Operators\n\n"
         "Generated from the operator table by `make docs/operators.md`. `karat ops NAME` also "
         "gives\nthe element types of an operator, and `karat info MODEL` says whether a model "
         "needs any\nthat is missing. Where there is no fast path, `--mode fast` runs the "
         "reference kernel.");
    for (size_t i = 0; i < ops.count; i++) {
        const karat_operator_info *op = &ops.items[i];
        if (i == 0 || strcmp(op->domain, ops.items[i - 1].domain) != 0)
            printf("\n## %s\n\n| Operator | Opsets | Reference kernel | Fast path |\n"
                   "|---|---|---|---|\n",
                   domain_of(op));
        printf("| %s | %d to %d | [%s](../%s) | %s |\n", op->name, op->first_opset, op->last_opset,
               op->source, op->source, op->fast_path ? op->fast_path : "");
    }
}

static void print_as_json(Operators ops)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ops.count; i++) {
        const karat_operator_info *op = &ops.items[i];
        Strings types = type_names(op);
        json_array_append_new(
            list, json_pack("{ss ss si si so ss? ss}", "name", op->name, "domain", domain_of(op),
                            "first_opset", op->first_opset, "last_opset", op->last_opset, "types",
                            json_texts((const char *const *)types.items, types.count), "fast_path",
                            op->fast_path, "source", op->source));
        strings_release(&types);
    }
    print_json(list);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    const char *name = arguments.count ? arguments.items[0] : NULL;
    Operators ops = {0};
    if (!select_operators(name, &ops))
        return exit_status(false);

    if (settings->json)
        print_as_json(ops);
    else if (settings->markdown)
        print_markdown(ops);
    else if (name)
        print_details(ops);
    else
        print_list(ops);
    free(ops.items);
    return EXIT_OK;
}

const Command ops_command = {
    .name = "ops",
    .arguments = "[NAME]",
    .summary = "List the supported operators, or describe one",
    .details = "For one operator: its opsets, the types of its first input, its fast path and the "
               "file of\nits reference kernel.\n\n    karat ops Conv",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};
