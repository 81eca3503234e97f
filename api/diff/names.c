/* Finds the value of the graph that each dumped name stands for. Runtimes replace the characters
 * that they dislike, add prefixes, and name tensors after layers, so the ways to match are tried
 * from the surest down, and a value that one has claimed is closed to the later ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/diff/dump.h"

enum { AMBIGUOUS = -2 };

typedef struct {
    const char *name;
    int value;
} Entry;

typedef struct {
    Entry *entries; /* sorted by name */
    size_t count;
} Index;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

static size_t first_not_before(const Index *index, const char *name)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(index->entries[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_named(const Index *index, size_t at, const char *name)
{
    return at < index->count && *name && strcmp(index->entries[at].name, name) == 0;
}

/* A value, NO_VALUE or AMBIGUOUS. */
static int look_up(const Index *index, const char *name)
{
    size_t at = first_not_before(index, name);
    if (!is_named(index, at, name))
        return NO_VALUE;
    return is_named(index, at + 1, name) ? AMBIGUOUS : index->entries[at].value;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* What every sanitiser leaves of a name: its letters and digits, with one '_' between their runs.
 */
static char *plain_name(Pool *pool, const char *name)
{
    char *plain = pool_string(pool, name, strlen(name));
    if (!plain)
        return NULL;
    size_t length = 0;
    bool gap = false;
    for (const char *c = name; *c; c++) {
        bool kept = is_digit(*c) || (*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z');
        if (kept && gap && length)
            plain[length++] = '_';
        if (kept)
            plain[length++] = *c;
        gap = !kept;
    }
    plain[length] = '\0';
    return plain;
}

typedef struct {
    Dump *dump;
    const Graph *graph;
    Pool pool;
    Index exact, plain, nodes; /* a node stands for its first output */
} Matcher;

static Status build_indexes(Matcher *matcher)
{
    const Graph *graph = matcher->graph;
    Pool *pool = &matcher->pool;
    Index *indexes[] = {&matcher->exact, &matcher->plain, &matcher->nodes};
    for (int i = 0; i < 3; i++)
        TRY_ALLOCATE(indexes[i]->entries,
                     pool_allocate(pool, (size_t)graph->value_count, sizeof(Entry)));

    for (int value = 0; value < graph->value_count; value++) {
        const char *name = graph->values[value].name;
        matcher->exact.entries[matcher->exact.count++] = (Entry){name, value};
        TRY_ALLOCATE(name, plain_name(pool, name));
        matcher->plain.entries[matcher->plain.count++] = (Entry){name, value};

        int producer = graph->values[value].producer;
        if (producer != NO_NODE && graph->nodes[producer].outputs[0] == value) {
            TRY_ALLOCATE(name, plain_name(pool, graph->nodes[producer].name));
            matcher->nodes.entries[matcher->nodes.count++] = (Entry){name, value};
        }
    }
    for (int i = 0; i < 3; i++)
        qsort(indexes[i]->entries, indexes[i]->count, sizeof(Entry), by_name);
    return STATUS_OK;
}

void claim(Dump *dump, Dumped *dumped, int value, bool by_likeness)
{
    if (value == AMBIGUOUS) {
        dumped->left_out = "it could be several of the model's tensors";
    } else if (value != NO_VALUE && dump->of_value[value]) {
        dumped->left_out = "another name already stands for that tensor";
    } else if (value != NO_VALUE) {
        dumped->value = value;
        dumped->by_likeness = by_likeness;
        dump->of_value[value] = dumped;
        dump->has_value[value] = true;
    }
}

void leave_out(Dump *dump, Dumped *dumped, const char *reason)
{
    dump->of_value[dumped->value] = NULL;
    dump->has_value[dumped->value] = false;
    dumped->value = NO_VALUE;
    dumped->left_out = reason;
}

static void match_alias(Dump *dump, const Alias *alias)
{
    for (size_t i = 0; i < dump->count; i++)
        if (strcmp(dump->tensors[i].name, alias->name) == 0 && is_open(&dump->tensors[i]))
            claim(dump, &dump->tensors[i], alias->value, false);
}

static int tensor_or_node(const Matcher *matcher, const char *plain)
{
    int value = look_up(&matcher->plain, plain);
    return value == NO_VALUE ? look_up(&matcher->nodes, plain) : value;
}

/* "output_2" and "input_0", as in ONNX test data. */
static int by_position(const Graph *graph, const char *name)
{
    char positional[32];
    for (int i = 0; i < graph->output_count; i++) {
        (void)snprintf(positional, sizeof positional, "output_%d", i);
        if (strcmp(name, positional) == 0)
            return graph->outputs[i];
    }
    for (int i = 0, fed = 0; i < graph->input_count; i++) {
        if (graph->values[graph->inputs[i]].constant.type)
            continue;
        (void)snprintf(positional, sizeof positional, "input_%d", fed++);
        if (strcmp(name, positional) == 0)
            return graph->inputs[i];
    }
    return NO_VALUE;
}

/* Takes off TensorFlow's and OpenVINO's port number, or the type that trtexec converted to. */
static void cut_suffix(const char *name, char *plain)
{
    static const char *const suffixes[] = {":0", "_to_float", "_to_int8"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        size_t length = strlen(suffixes[i]);
        if (strlen(plain) > length && strcmp(name + strlen(name) - length, suffixes[i]) == 0)
            plain[strlen(plain) - length] = '\0';
    }
}

static Status match_whole_name(Matcher *matcher, Dumped *dumped)
{
    char *plain;
    TRY_ALLOCATE(plain, plain_name(&matcher->pool, dumped->name));
    int value = tensor_or_node(matcher, plain);
    if (value == NO_VALUE) {
        cut_suffix(dumped->name, plain);
        value = tensor_or_node(matcher, plain);
    }
    if (value == NO_VALUE)
        value = by_position(matcher->graph, dumped->name);
    claim(matcher->dump, dumped, value, true);
    return STATUS_OK;
}

/* The underscore before the longest tail of `plain` that the graph knows, or NULL. */
static char *find_tail(const Matcher *matcher, char *plain, int *value)
{
    char *gap = strchr(plain, '_');
    while (gap && (*value = tensor_or_node(matcher, gap + 1)) == NO_VALUE)
        gap = strchr(gap + 1, '_');
    return gap;
}

/* Finds the longest tail of the name that the graph knows. `prefix` receives that value, and the
 * rest of the name without its digits, which may be a running number. */
static Status split_prefix(Matcher *matcher, const char *name, Entry *prefix)
{
    char *plain;
    TRY_ALLOCATE(plain, plain_name(&matcher->pool, name));
    *prefix = (Entry){plain, NO_VALUE};
    char *gap = find_tail(matcher, plain, &prefix->value);
    if (!gap) {
        cut_suffix(name, plain);
        gap = find_tail(matcher, plain, &prefix->value);
    }
    if (!gap)
        return STATUS_OK;
    char *end = plain;
    for (const char *c = plain; c <= gap; c++)
        if (!is_digit(*c))
            *end++ = *c;
    *end = '\0';
    return STATUS_OK;
}

/* The tail of "Reformat_3" is a tensor in many a model, so only the commonest prefix counts. */
static Status match_prefixed(Matcher *matcher)
{
    Dump *dump = matcher->dump;
    Entry *prefixes, *sorted;
    TRY_ALLOCATE(prefixes, pool_allocate(&matcher->pool, dump->count, sizeof(Entry)));
    TRY_ALLOCATE(sorted, pool_allocate(&matcher->pool, dump->count, sizeof(Entry)));
    size_t count = 0;
    for (size_t i = 0; i < dump->count; i++) {
        if (!is_open(&dump->tensors[i]))
            continue;
        TRY(split_prefix(matcher, dump->tensors[i].name, &prefixes[i]));
        if (prefixes[i].value != NO_VALUE)
            sorted[count++] = prefixes[i];
    }
    qsort(sorted, count, sizeof *sorted, by_name);

    const char *commonest = "";
    for (size_t i = 0, run = 0, longest = 0; i < count; i++) {
        run = i > 0 && by_name(&sorted[i - 1], &sorted[i]) == 0 ? run + 1 : 1;
        if (run > longest) {
            longest = run;
            commonest = sorted[i].name;
        }
    }
    for (size_t i = 0; i < dump->count; i++)
        if (prefixes[i].name && strcmp(prefixes[i].name, commonest) == 0)
            claim(dump, &dump->tensors[i], prefixes[i].value, true);
    return STATUS_OK;
}

static Status match(Matcher *matcher)
{
    Dump *dump = matcher->dump;
    TRY(build_indexes(matcher));
    for (size_t i = 0; i < dump->alias_count; i++)
        match_alias(dump, &dump->aliases[i]);
    for (size_t i = 0; i < dump->count; i++)
        if (is_open(&dump->tensors[i]))
            claim(dump, &dump->tensors[i], look_up(&matcher->exact, dump->tensors[i].name), false);
    for (size_t i = 0; i < dump->count; i++)
        if (is_open(&dump->tensors[i]))
            TRY(match_whole_name(matcher, &dump->tensors[i]));
    return match_prefixed(matcher);
}

Status match_names(Dump *dump, const Graph *graph, Pool *pool)
{
    TRY_ALLOCATE(dump->of_value, pool_allocate(pool, (size_t)graph->value_count, sizeof(Dumped *)));
    TRY_ALLOCATE(dump->has_value, pool_allocate(pool, (size_t)graph->value_count, sizeof(bool)));
    Matcher matcher = {.dump = dump, .graph = graph};
    Status status = match(&matcher);
    pool_free(&matcher.pool);
    return status;
}
