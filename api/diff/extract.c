/* The faulty segment as an ONNX test case, for a bug report. */
#include <string.h>

#include "api/diff/diff.h"
#include "api/golden/staging.h"
#include "api/model_files.h"
#include "core/identity.h"
#include "core/system/files.h"
#include "onnx/export.h"

typedef struct {
    karat_diff *diff;
    Segment segment;
    Binding *starts;
    GraphPart part;
    Staging staging;
    Pool pool;
} Extraction;

/* Their tensors in the model's own types, which a run of the model up to there tells. */
static Status gather_starts(Extraction *extraction)
{
    const karat_diff *diff = extraction->diff;
    const Subject *subject = &diff->subject;
    int count = extraction->segment.input_count;
    Binding *starts;
    TRY_ALLOCATE(starts, pool_allocate(&extraction->pool, (size_t)count, sizeof *starts));
    for (int i = 0; i < count; i++)
        starts[i].value = extraction->segment.inputs[i];
    extraction->part.starts = extraction->starts = starts;
    extraction->part.start_count = count;
    TRY(run_graph(subject->runtime, subject->graph, subject->feeds, subject->feed_count, starts,
                  count));

    for (Binding *start = starts; start < starts + count; start++) {
        const Dumped *dumped = diff->dump.of_value[start->value];
        if (dumped && !dumped->misshapen && !dumped->folded) {
            Type type = start->tensor.type;
            tensor_release(&start->tensor);
            TRY(tensor_convert(&dumped->tensor, type, &start->tensor));
        }
        bool constant = !varies(diff, start->value) && type_in(start->tensor.type, TYPES_TENSOR);
        start->tensor.identity =
            constant ? identity_of_bytes(&start->value, sizeof start->value) : 0;
    }
    return STATUS_OK;
}

static Status write_model(Extraction *extraction)
{
    void *bytes;
    size_t size;
    TRY(export_model(&extraction->part, extraction->diff->session->model->onnx.ir_version,
                     KARAT_VERSION, &bytes, &size));
    Status status =
        staging_write(&extraction->staging, "model.onnx", (Span){0}, (Span){bytes, size});
    memory_free(bytes);
    return status;
}

static Status write_data(Extraction *extraction)
{
    const GraphPart *part = &extraction->part;
    Staging *staging = &extraction->staging;
    for (int i = 0, inputs = 0; i < part->start_count; i++) {
        const Value *value = &part->graph->values[part->starts[i].value];
        if (part->starts[i].tensor.identity)
            continue;
        const char *file;
        TRY_ALLOCATE(file, pool_format(&extraction->pool, "test_data_set_0/input_%d.pb", inputs++));
        TRY(staging_write_value(staging, file, &part->starts[i].tensor, value->name,
                                value->declaration));
    }
    const Value *output = &part->graph->values[part->output.value];
    TRY(staging_write_value(staging, "test_data_set_0/output_0.pb", &part->output.tensor,
                            output->name, output->declaration));
    return staging_write_value(staging, "their_output.pb", &extraction->diff->first.dumped->tensor,
                               output->name, NULL);
}

static Status write_text(Extraction *extraction, const char *file, const char *text)
{
    return staging_write(&extraction->staging, file, (Span){0},
                         (Span){(const uint8_t *)text, strlen(text)});
}

/* data.json holds a tolerance that their rounding keeps, for runners that read it. */
static Status write_notes(Extraction *extraction)
{
    const karat_diff *diff = extraction->diff;
    const Standard *standard = &diff->first.standard;
    double atol = diff->report.limit * root_mean_square(&standard->band) + 2 * standard->slack;
    char *tolerance;
    TRY_ALLOCATE(tolerance, pool_format(&extraction->pool, "{\"rtol\": 1e-3, \"atol\": %llde-12}\n",
                                        (long long)(atol < 1e6 ? atol * 1e12 + 1 : 1e18)));
    TRY(write_text(extraction, "data.json", tolerance));
    return write_text(extraction, "report.txt", diff->report.text);
}

static Status extract(Extraction *extraction, const char *folder)
{
    karat_diff *diff = extraction->diff;
    Segment *segment = &extraction->segment;
    GraphPart *part = &extraction->part;
    Runtime *runtime = diff->subject.runtime;
    *part =
        (GraphPart){.graph = diff->subject.graph, .output = {.value = diff->first.dumped->value}};
    TRY(segment_create(segment, part->graph, &extraction->pool));
    segment_find(segment, diff, part->output.value, true);
    if (segment->count == 0)
        return fail(STATUS_BAD_INPUT,
                    "the fault is in an input of the model, so there are no nodes to extract");
    part->nodes = segment->nodes;
    part->node_count = segment->count;

    runtime->precision = PRECISION_MODEL;
    TRY(model_check_files(diff->session->model));
    TRY(gather_starts(extraction));
    TRY(run_graph(runtime, part->graph, part->starts, part->start_count, &part->output, 1));

    TRY(staging_begin(&extraction->staging, folder));
    TRY(write_model(extraction));
    TRY(write_data(extraction));
    TRY(write_notes(extraction));
    return staging_commit(&extraction->staging);
}

karat_status karat_diff_extract(karat_diff *diff, const char *folder)
{
    if (!diff->finished || !diff->first.dumped)
        return api_fail(KARAT_BAD_INPUT, "no fault was found, so there is nothing to extract");
    if (!folder_is_vacant(folder))
        return api_fail(KARAT_IO_ERROR, "%s exists, and is not an empty folder", folder);

    Loan loan = borrow_session(diff->session);
    Extraction extraction = {.diff = diff};
    Status status = extract(&extraction, folder);
    return_session(diff->session, loan);
    for (int i = 0; i < extraction.part.start_count; i++)
        tensor_release(&extraction.starts[i].tensor);
    tensor_release(&extraction.part.output.tensor);
    staging_release(&extraction.staging);
    pool_free(&extraction.pool);
    return (karat_status)status;
}
