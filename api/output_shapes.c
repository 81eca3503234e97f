/* The sizes of outputs that a file leaves open, though they follow from its inputs.
 *
 * Exporters write such sizes as names like "Sigmoid_dim_2", and programs size their buffers by
 * what an engine tells them. The planner finds the sizes for fixed inputs. For an open batch it is
 * asked about two batches, and a size counts as fixed if they agree on it. */
#include <string.h>

#include "api/internal.h"
#include "core/plan.h"

/* Far apart, and by a prime, so that neither a cap on the batch nor a remainder makes them agree.
 */
static const int64_t BATCHES[] = {1, 1010};

typedef struct {
    karat_model *model;
    const char *const *names;
    const int64_t *sizes;
    size_t count;
} Question;

static karat_array declared_layout(const Question *question, const karat_value_info *declared)
{
    karat_array layout = {.name = declared->name, .type = declared->type, .rank = declared->rank};
    for (int axis = 0; axis < declared->rank; axis++) {
        layout.dims[axis] = declared->dims[axis];
        for (size_t i = 0; declared->dim_names[axis] && i < question->count; i++)
            if (strcmp(question->names[i], declared->dim_names[axis]) == 0)
                layout.dims[axis] = question->sizes[i];
    }
    return layout;
}

static bool is_open_in_an_input(const karat_model *model, const char *name)
{
    for (size_t i = 0; name && i < model->input_count; i++)
        for (int axis = 0; axis < model->inputs[i].rank; axis++) {
            const char *other = model->inputs[i].dim_names[axis];
            if (other && strcmp(other, name) == 0)
                return true;
        }
    return false;
}

static bool has_unexplained_size(const karat_model *model, const karat_array *outputs)
{
    bool found = false;
    for (size_t i = 0; i < karat_model_output_count(model); i++) {
        found |= outputs[i].rank < 0;
        for (int axis = 0; axis < outputs[i].rank; axis++)
            found |= outputs[i].dims[axis] < 0 &&
                     !is_open_in_an_input(model, model->outputs[i].dim_names[axis]);
    }
    return found;
}

/* Each input that may be fed, as a shape without data. It fails if more than a batch is open. */
static Status lay_out_inputs(const Question *question, int64_t batch, Bindings *given)
{
    const karat_model *model = question->model;
    size_t count = model->input_count;
    if (model->info.ir_version >= 4) /* before it, every initializer was listed as an input */
        count += karat_model_default_input_count(model);
    given->count = 0;
    for (const karat_value_info *input = model->inputs; input < model->inputs + count; input++) {
        if (input->is_sequence || input->is_optional)
            return STATUS_UNSUPPORTED;
        karat_array layout = declared_layout(question, input);
        if (layout.dims[0] < 0)
            layout.dims[0] = batch;
        Binding *binding = &given->items[given->count++];
        TRY(model_find_value(model, input->name, &binding->value));
        TRY(layout_from_caller(layout.type, layout.rank, layout.dims, &binding->tensor));
    }
    return STATUS_OK;
}

static void fill_in(karat_array *output, const Tensor *a, const Tensor *b)
{
    int rank = a->shape.rank;
    if (!type_in(a->type, TYPES_TENSOR) || b->type != a->type || b->shape.rank != rank ||
        (output->rank >= 0 && output->rank != rank))
        return;
    for (int axis = 0; axis < rank; axis++)
        if (output->rank < 0 || output->dims[axis] < 0)
            output->dims[axis] =
                a->shape.dims[axis] == b->shape.dims[axis] ? a->shape.dims[axis] : -1;
    output->rank = rank;
}

static Status infer(const Question *question, karat_session *session, karat_array *outputs)
{
    const Graph *graph = &question->model->onnx.graph;
    Bindings given;
    Binding *found[2];
    TRY_ALLOCATE(given.items,
                 pool_allocate(&session->pool, (size_t)graph->input_count, sizeof(Binding)));
    for (int i = 0; i < 2; i++) {
        TRY_ALLOCATE(found[i],
                     pool_allocate(&session->pool, (size_t)graph->output_count, sizeof(Binding)));
        TRY(lay_out_inputs(question, BATCHES[i], &given));
        TRY(plan_output_shapes(&session->runtime, graph, given, found[i]));
    }
    for (int i = 0; i < graph->output_count; i++)
        fill_in(&outputs[i], &found[0][i].tensor, &found[1][i].tensor);
    return STATUS_OK;
}

void karat_model_infer_outputs(karat_model *model, const char *const *dim_names,
                               const int64_t *sizes, size_t count, karat_array *outputs)
{
    Question question = {.model = model, .names = dim_names, .sizes = sizes, .count = count};
    for (size_t i = 0; i < karat_model_output_count(model); i++)
        outputs[i] = declared_layout(&question, &model->outputs[i]);
    karat_session *session;
    if (!has_unexplained_size(model, outputs) || karat_session_create(model, &session) != KARAT_OK)
        return;
    (void)infer(&question, session, outputs); /* after a failure the sizes just stay open */
    karat_session_free(session);
}
