/* What `karat run` says about the tensors that it returns: type, shape, range and mean. */
#ifndef KARAT_TOOLS_MODEL_SUMMARY_H
#define KARAT_TOOLS_MODEL_SUMMARY_H

#include <karat.h>

#include "tools/cli/json.h"
#include "tools/cli/table.h"

#define SUMMARY_COLUMNS "lllrrrl"
#define SUMMARY_HEADINGS "tensor|type|shape|min|max|mean|"

/* Adds a row, and for a sequence also one for each item. */
void summarise_in_table(Table *table, const char *name, const karat_tensor *tensor);
json_t *summarise_as_json(const char *name, const karat_tensor *tensor);

#endif
