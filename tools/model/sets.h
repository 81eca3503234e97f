/* Sorts the files after -i into data sets, each of which feeds the model once. */
#ifndef KARAT_TOOLS_MODEL_SETS_H
#define KARAT_TOOLS_MODEL_SETS_H

#include <karat.h>

#include "tools/cli/text.h"

/* Each item is a list of [NAME=]FILE, as load_inputs takes it. Zeros are an empty list. */
typedef struct {
    Strings *items;
    size_t count;
} InputSets;

/* Gives one set or more. A folder stands for what it holds. An input that has several files takes
 * the next one in each set, and an input that has one takes it in all.
 * Call release_sets whether or not this succeeds. */
bool sort_into_sets(Strings files, const karat_model *model, InputSets *sets);
void release_sets(InputSets *sets);

#endif
