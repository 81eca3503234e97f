/* What a model tells about itself. */
#include <string.h>

#include "api/model_files.h"

static karat_value_info describe_value(const Value *value)
{
    const Declaration *declared = value->declaration;
    return (karat_value_info){
        .name = value->name,
        .type = (karat_type)declared->type,
        .is_sequence = declared->is_sequence,
        .is_optional = declared->is_optional,
        .rank = declared->has_shape ? declared->shape.rank : -1,
        .dims = declared->shape.dims,
        .dim_names = declared->dim_names,
    };
}

static Status describe_inputs_and_outputs(karat_model *model)
{
    const Graph *graph = &model->onnx.graph;
    TRY_ALLOCATE(model->inputs,
                 pool_allocate(&model->pool, (size_t)graph->input_count, sizeof *model->inputs));
    TRY_ALLOCATE(model->outputs,
                 pool_allocate(&model->pool, (size_t)graph->output_count, sizeof *model->outputs));
    for (int i = 0; i < graph->input_count; i++) {
        const Value *input = &graph->values[graph->inputs[i]];
        if (input->constant.type == TYPE_UNDEFINED)
            model->inputs[model->input_count++] = describe_value(input);
    }
    size_t described = model->input_count;
    for (int i = 0; i < graph->input_count; i++) {
        const Value *input = &graph->values[graph->inputs[i]];
        if (input->constant.type != TYPE_UNDEFINED)
            model->inputs[described++] = describe_value(input);
    }
    for (int i = 0; i < graph->output_count; i++)
        model->outputs[i] = describe_value(&graph->values[graph->outputs[i]]);
    return STATUS_OK;
}

static const char *const *list_names(karat_model *model, const int *values, int count)
{
    const char **names = pool_allocate(&model->pool, (size_t)count, sizeof *names);
    for (int i = 0; names && i < count; i++)
        names[i] = values[i] == NO_VALUE ? "" : model->onnx.graph.values[values[i]].name;
    return names;
}

static Status describe_nodes(karat_model *model)
{
    const Graph *graph = &model->onnx.graph;
    TRY_ALLOCATE(model->nodes,
                 pool_allocate(&model->pool, (size_t)graph->node_count, sizeof *model->nodes));
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        karat_node_info *info = &model->nodes[i];
        *info = (karat_node_info){.name = node->name,
                                  .op_type = node->op_type,
                                  .domain = node->domain,
                                  .opset = node->opset,
                                  .input_count = (size_t)node->input_count,
                                  .output_count = (size_t)node->output_count};
        TRY_ALLOCATE(info->inputs, list_names(model, node->inputs, node->input_count));
        TRY_ALLOCATE(info->outputs, list_names(model, node->outputs, node->output_count));
    }
    return STATUS_OK;
}

Status model_describe(karat_model *model)
{
    const OnnxModel *onnx = &model->onnx;
    model->info = (karat_model_info){.ir_version = onnx->ir_version,
                                     .model_version = onnx->model_version,
                                     .opset = onnx->opset,
                                     .producer = onnx->producer,
                                     .producer_version = onnx->producer_version,
                                     .graph_name = onnx->graph.name,
                                     .domain = onnx->domain,
                                     .description = onnx->description,
                                     .parameters = onnx->parameters,
                                     .compiled_by = model->info.compiled_by};

    /* Backwards, so that the file's own names win over those made for inlined functions. */
    for (int i = onnx->graph.value_count - 1; i >= 0; i--)
        TRY(names_set(&model->values, onnx->graph.values[i].name, i));
    TRY(describe_inputs_and_outputs(model));
    return describe_nodes(model);
}

Status model_find_value(const karat_model *model, const char *name, int *value)
{
    if (!name || !names_find(&model->values, name, value))
        return fail(STATUS_BAD_INPUT, "the model has no tensor named \"%s\"", name ? name : "");
    return STATUS_OK;
}

const karat_model_info *karat_model_describe(const karat_model *model)
{
    return &model->info;
}

size_t karat_model_input_count(const karat_model *model)
{
    return model->input_count;
}

const karat_value_info *karat_model_input(const karat_model *model, size_t index)
{
    return index < model->input_count ? &model->inputs[index] : NULL;
}

size_t karat_model_default_input_count(const karat_model *model)
{
    return (size_t)model->onnx.graph.input_count - model->input_count;
}

const karat_value_info *karat_model_default_input(const karat_model *model, size_t index)
{
    if (index >= karat_model_default_input_count(model))
        return NULL;
    return &model->inputs[model->input_count + index];
}

size_t karat_model_output_count(const karat_model *model)
{
    return (size_t)model->onnx.graph.output_count;
}

const karat_value_info *karat_model_output(const karat_model *model, size_t index)
{
    return index < karat_model_output_count(model) ? &model->outputs[index] : NULL;
}

size_t karat_model_node_count(const karat_model *model)
{
    return (size_t)model->onnx.graph.node_count;
}

const karat_node_info *karat_model_node(const karat_model *model, size_t index)
{
    return index < karat_model_node_count(model) ? &model->nodes[index] : NULL;
}

const karat_tensor *karat_model_initializer(const karat_model *model, const char *name)
{
    int value;
    if (!names_find(&model->values, name, &value) || model_check_files(model) != STATUS_OK)
        return NULL;
    const Tensor *constant = &model->onnx.graph.values[value].constant;
    return constant->type == TYPE_UNDEFINED ? NULL : as_handle(constant);
}

size_t karat_model_metadata_count(const karat_model *model)
{
    return model->onnx.metadata_count;
}

const char *karat_model_metadata_key(const karat_model *model, size_t index)
{
    return index < model->onnx.metadata_count ? model->onnx.metadata[index].key : NULL;
}

const char *karat_model_metadata(const karat_model *model, const char *key)
{
    for (size_t i = 0; i < model->onnx.metadata_count; i++)
        if (strcmp(model->onnx.metadata[i].key, key) == 0)
            return model->onnx.metadata[i].value;
    return NULL;
}
