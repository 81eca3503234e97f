/* The options that give a model its inputs: -i, --shape, --random and those for images. */
#ifndef KARAT_TOOLS_MODEL_INPUTS_H
#define KARAT_TOOLS_MODEL_INPUTS_H

#include "tools/cli/options.h"
#include "tools/formats/tensors.h"
#include "tools/model/preprocess.h"

/* Zeros are the defaults. */
typedef struct {
    Strings files;  /* [NAME=]FILE */
    Strings shapes; /* [NAME=]1x3x224x224 */
    Seed random;
    PreprocessOptions preprocess;
} InputOptions;

extern const Option input_options[];

/* Gives a tensor for each input of the model, in the model's order and type, and then any other
 * value of the graph that was fed by name. Release `inputs` whether or not it succeeds. */
bool load_inputs(const InputOptions *options, const karat_model *model, Tensors *inputs);

/* The session shares their data, so the list may be released before the run. */
bool feed_inputs(karat_session *session, const Tensors *inputs);

#endif
