/* The shapes of inputs that come from no file, or from one that does not tell. */
#ifndef KARAT_TOOLS_MODEL_SHAPES_H
#define KARAT_TOOLS_MODEL_SHAPES_H

#include <karat.h>

#include "tools/cli/options.h"

#define SHAPE_OPTION(Struct, member) \
    "--shape [NAME=]1x3x224x224",    \
        "sizes for an input that the model leaves open; an open batch is 1", LIST(Struct, member)

typedef struct {
    int rank; /* -1 if it is not known */
    int64_t dims[KARAT_MAX_RANK];
} Shape;

/* "1x3x224x224" or "scalar". A failure records no error. */
bool parse_sizes(const char *text, Shape *shape);

/* The index of the model's input with this name, or its number of inputs if it has none. */
size_t input_index(const karat_model *model, const char *name);

/* Gives each input the shape from `--shape [NAME=]1x3x224x224`, or else the declared one. */
bool read_shapes(Strings options, const karat_model *model, Shape *shapes);

/* Closes the open sizes of input `index`: with the size that a dimension of the same name has in
 * another input, or with 1 for a batch. Any other needs --shape. */
bool settle_shape(const karat_model *model, Shape *shapes, size_t index);

Shape shape_of(const karat_tensor *tensor);

/* "batch x 3 x 256 x 192" or "1x3x640x640", to free. */
char *declared_shape_text(const karat_value_info *info);

#endif
