/* The operator table as users see it: one entry for each name, whatever its versions. */
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "core/system/lock.h"
#include "ops/fast/backend.h"
#include "ops/table.h"

enum { CAPACITY = 512 }; /* a test checks that every operator is listed */

static karat_operator_info entries[CAPACITY];
static size_t entry_count;
static atomic_bool listed;

static int compare_entries(const void *left, const void *right)
{
    const karat_operator_info *a = left, *b = right;
    int order = strcmp(a->domain, b->domain);
    return order ? order : strcmp(a->name, b->name);
}

static void list_operator(const Operator *op, const char *source)
{
    karat_operator_info added = {op->name, op->domain ? op->domain : "", .first_opset = op->since};
    size_t index = 0;
    while (index < entry_count && compare_entries(&entries[index], &added) != 0)
        index++;
    if (index == CAPACITY)
        return;
    if (index == entry_count)
        entries[entry_count++] = added;

    karat_operator_info *entry = &entries[index];
    entry->first_opset = (int)min_int(entry->first_opset, op->since);
    entry->last_opset = (int)max_int(entry->last_opset, *entry->domain ? op->since : NEWEST_OPSET);
    entry->types |= op->types;
    entry->source = source;
    if (!entry->fast_path)
        entry->fast_path = fast_path_description(op);
}

static void list_operators(void)
{
    for (const OperatorFile *const *file = operator_files; *file; file++)
        for (size_t i = 0; i < (*file)->count; i++)
            list_operator(&(*file)->operators[i], (*file)->source);
    qsort(entries, entry_count, sizeof *entries, compare_entries);
}

size_t karat_operator_count(void)
{
    run_once(&listed, list_operators);
    return entry_count;
}

const karat_operator_info *karat_operator(size_t index)
{
    return index < karat_operator_count() ? &entries[index] : NULL;
}
