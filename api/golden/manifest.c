#include "api/golden/manifest.h"

#include <inttypes.h>

#include "api/subject.h"

enum { FORMAT_VERSION = 1 };

void manifest_print_file_name(const char *file, Text *text)
{
    text_add(text, "\"file\": ");
    text_add_json(text, file);
}

static void print_tensors(const char *key, TensorEntries tensors, Text *text)
{
    text_add(text, ",\n      \"%s\": [", key);
    for (int i = 0; i < tensors.count; i++) {
        const TensorEntry *tensor = &tensors.items[i];
        text_add(text, "%s\n        {\"name\": ", i ? "," : "");
        text_add_json(text, tensor->name);
        text_add(text, ", \"type\": \"%s\", \"shape\": [", type_name(tensor->type));
        for (int axis = 0; axis < tensor->shape.rank; axis++)
            text_add(text, "%s%" PRId64, axis ? ", " : "", tensor->shape.dims[axis]);
        text_add(text, "], \"sha256\": \"%s\", \"files\": [", tensor->sha256);
        for (int file = 0; file < tensor->file_count; file++)
            text_add(text, "%s\"%s\"", file ? ", " : "", tensor->files[file]);
        text_add(text, "]}");
    }
    text_add(text, "%s]", tensors.count ? "\n      " : "");
}

void manifest_print(const Manifest *manifest, Text *text)
{
    text_add(text, "{\n  \"format\": " SIGNATURE ",\n  \"version\": %d,\n", FORMAT_VERSION);
    text_add(text, "  \"written_by\": \"karat " KARAT_VERSION "\",\n");

    text_add(text, "  \"model\": {");
    manifest_print_file_name(manifest->files[0].file, text);
    text_add(text, ", \"sha256\": \"%s\", \"external_data\": [", manifest->files[0].sha256);
    for (int i = 1; i < manifest->file_count; i++) {
        text_add(text, "%s\n    {", i > 1 ? "," : "");
        manifest_print_file_name(manifest->files[i].file, text);
        text_add(text, ", \"sha256\": \"%s\"}", manifest->files[i].sha256);
    }
    text_add(text, "]},\n");

    text_add(text, "  \"options\": {\"mode\": \"exact\", \"precision\": \"%s\", ",
             precision_name(manifest->precision));
    text_add(text, "\"seed\": \"%" PRIu64 "\", \"format\": \"%s\"},\n", manifest->seed,
             manifest->format);

    text_add(text, "  \"data_sets\": [");
    for (int i = 0; i < manifest->set_count; i++) {
        const SetEntry *set = &manifest->sets[i];
        text_add(text, "%s\n    {\n      \"folder\": \"" SET_FOLDER "%d\",\n", i ? "," : "", i);
        text_add(text, "      \"label\": ");
        text_add_json(text, set->label);
        print_tensors("inputs", set->inputs, text);
        print_tensors("outputs", set->outputs, text);
        print_tensors("intermediates", set->intermediates, text);
        text_add(text, "\n    }");
    }
    text_add(text, "\n  ]\n}\n");
}
