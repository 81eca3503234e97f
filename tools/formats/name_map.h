/* The option --map, which says what the other runtime calls the model's tensors. */
#ifndef KARAT_TOOLS_FORMATS_NAME_MAP_H
#define KARAT_TOOLS_FORMATS_NAME_MAP_H

#include "tools/formats/theirs.h"

/* `option` is THEIRS=OURS, or a file with such lines or with a JSON object. */
bool apply_map(const char *option, const TheirDump *dump, karat_diff *diff);

#endif
