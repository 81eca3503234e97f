/* Folders in ONNX's test-data layout:
 *
 *     model.onnx  [data.json]  test_data_set_K/input_N.pb  test_data_set_K/output_N.pb
 */
#ifndef KARAT_TOOLS_MODEL_CASES_H
#define KARAT_TOOLS_MODEL_CASES_H

#include "tools/formats/tensors.h"
#include "tools/model/compare.h"

/* Adds each folder at or below `root` that has a data set. Finding none is an error. */
bool find_cases(const char *root, Strings *folders);

/* Zeros are an empty one. */
typedef struct {
    char *model; /* model.onnx, or else the folder's only model */
    Strings data_sets;
} Case;

/* Sets whichever of rtol and atol a data.json gives. Release `found` whether or not it succeeds. */
bool read_case(const char *folder, Case *found, Tolerance *tolerance);
void release_case(Case *found);

/* Each tensor is named after its input or output. That is the name in its file, if those are all
 * the model's; otherwise they go in order. */
bool read_data_set(const char *folder, const karat_model *model, Tensors *inputs, Tensors *outputs);

#endif
