#include "tools/model/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tools/model/values.h"

static void add_number(Table *table, double value, bool whole)
{
    if (isnan(value))
        table_cell(table, "-");
    else
        table_cell(table, whole ? "%.0f" : "%.6g", value);
}

static void add_statistics(Table *table, const karat_tensor *tensor)
{
    Statistics found = statistics_of(tensor);
    bool whole = !karat_type_is_float(karat_tensor_type(tensor));
    add_number(table, found.least, whole);
    add_number(table, found.greatest, whole);
    add_number(table, found.mean, false);

    char *others = format_text("%s", "");
    if (found.nans)
        append_text(&others, "%" PRId64 " NaN%s", found.nans, found.infinities ? ", " : "");
    if (found.infinities)
        append_text(&others, "%" PRId64 " infinite", found.infinities);
    table_cell(table, "%s", others);
    free(others);
}

void summarise_in_table(Table *table, const char *name, const karat_tensor *tensor)
{
    karat_type type = karat_tensor_type(tensor);
    table_cell(table, "%s", name);
    table_cell(table, "%s", karat_type_name(type));
    if (karat_type_size(type) > 0) {
        table_cell(table, "%s",
                   shape_text(karat_tensor_rank(tensor), karat_tensor_dims(tensor)).text);
        add_statistics(table, tensor);
        return;
    }
    int64_t items = type == KARAT_SEQUENCE ? karat_tensor_count(tensor) : 0;
    table_cell(table, "%" PRId64 " item%s", items, plural((size_t)items));
    table_end_row(table);
    for (int64_t i = 0; i < items; i++) {
        char *item = format_text("%s.%" PRId64, name, i);
        summarise_in_table(table, item, karat_tensor_item(tensor, i));
        free(item);
    }
}

json_t *summarise_as_json(const char *name, const karat_tensor *tensor)
{
    karat_type type = karat_tensor_type(tensor);
    json_t *summary = json_pack("{so ss}", "name", json_text(name), "type", karat_type_name(type));
    if (type == KARAT_SEQUENCE) {
        json_t *items = json_array();
        for (int64_t i = 0; i < karat_tensor_count(tensor); i++) {
            char *item = format_text("%s.%" PRId64, name, i);
            json_array_append_new(items, summarise_as_json(item, karat_tensor_item(tensor, i)));
            free(item);
        }
        json_object_set_new(summary, "items", items);
    } else if (type != KARAT_NONE) {
        Statistics found = statistics_of(tensor);
        json_object_update_new(
            summary, json_pack("{so so so so sI sI}", "shape",
                               json_shape(karat_tensor_rank(tensor), karat_tensor_dims(tensor)),
                               "min", json_finite(found.least), "max", json_finite(found.greatest),
                               "mean", json_finite(found.mean), "nans", (json_int_t)found.nans,
                               "infinities", (json_int_t)found.infinities));
    }
    return summary;
}
