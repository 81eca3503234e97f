/* Ranks the layers of a QDQ model by what quantising each one costs: the error of the outputs with
 * the quantisers that feed it alone at work, against the model with none. Weights that the file
 * holds as integers have no float form to compare with, and stay as they are throughout. */
#include <math.h>
#include <stdlib.h>

#include "api/diff/advice.h"
#include "api/diff/score.h"
#include "core/operator.h"
#include "ops/table.h"

typedef struct {
    int *layer_of; /* for each node: the layer that it quantises for, or NO_NODE */
    int active;    /* the one layer that is quantised, or NO_NODE */
} Bypass;

/* A quantiser's range stands in for a Relu before it if it starts at 0, and for a Relu6 if it also
 * ends at 6. Exporters then leave that node out. */
static Status keep_activation(const Node *node, Tensor *inputs)
{
    if (node->input_count < 3 || !type_in(inputs[2].type, TYPES_INTEGER) ||
        tensor_count(&inputs[2]) != 1 || inputs[0].identity ||
        tensor_real(&inputs[2], 0) != type_lowest(inputs[2].type))
        return STATUS_OK;
    double top =
        (type_highest(inputs[2].type) - type_lowest(inputs[2].type)) * tensor_real(&inputs[1], 0);
    top = fabs(top - 6) < 0.01 ? 6 : INFINITY;
    Tensor clamped;
    TRY(widen(&inputs[0], &clamped));
    for (int64_t i = 0, count = tensor_count(&clamped); i < count; i++)
        reals(&clamped)[i] = fmin(fmax(reals(&clamped)[i], 0), top);
    tensor_release(&inputs[0]);
    inputs[0] = clamped;
    return STATUS_OK;
}

static Status bypass(void *context, int index, Node *node, Tensor *inputs)
{
    const Bypass *own = context;
    bool is_idle = own->layer_of[index] != NO_NODE && own->layer_of[index] != own->active;
    if (!is_idle && !(node_is(node, "DequantizeLinear") && type_in(inputs[0].type, TYPES_FLOAT)))
        return STATUS_OK;
    if (is_idle)
        TRY(keep_activation(node, inputs));
    node->op = operator_find("", "Identity", node->opset);
    node->input_count = 1;
    return STATUS_OK;
}

/* The first node after a quantiser that computes; at an output, the one before it. NO_NODE if that
 * one works on the integers themselves. */
static int layer_after(const Stage *stage, int quantizer)
{
    const Graph *graph = stage->graph;
    bool is_float = false;
    for (int value = graph->nodes[quantizer].outputs[0];;) {
        if (value == NO_VALUE || stage->first_reader[value] == stage->first_reader[value + 1]) {
            int producer = graph->values[graph->nodes[quantizer].inputs[0]].producer;
            return !is_float ? NO_NODE : producer == NO_NODE ? quantizer : producer;
        }
        int reader = stage->readers[stage->first_reader[value]];
        const Node *node = &graph->nodes[reader];
        if (node_is(node, "DequantizeLinear"))
            is_float = true;
        else if (role_of(node) != ROLE_COPY && role_of(node) != ROLE_QUANTIZE)
            return is_float ? reader : NO_NODE;
        value = node->outputs[0];
    }
}

typedef struct {
    int node;
    double cost;
} Cost;

static int dearest_first(const void *left, const void *right)
{
    const Cost *a = left, *b = right;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost) : a->node - b->node;
}

Status rank_quantized_layers(karat_advice *advice)
{
    const Graph *graph = advice->graph;
    size_t nodes = (size_t)graph->node_count, count = 0;
    Bypass own = {.active = NO_NODE};
    Cost *costs;
    bool *listed;
    TRY_ALLOCATE(own.layer_of, pool_allocate(&advice->pool, nodes, sizeof(int)));
    TRY_ALLOCATE(costs, pool_allocate(&advice->pool, nodes, sizeof *costs));
    TRY_ALLOCATE(listed, pool_allocate(&advice->pool, nodes, sizeof *listed));
    for (int n = 0; n < graph->node_count; n++) {
        bool quantizes = role_of(&graph->nodes[n]) == ROLE_QUANTIZE;
        int layer = own.layer_of[n] = quantizes ? layer_after(&advice->sets[0]->stage, n) : NO_NODE;
        if (layer != NO_NODE && !listed[layer]) {
            listed[layer] = true;
            costs[count++].node = layer;
        }
    }
    if (count == 0)
        return fail(STATUS_BAD_INPUT,
                    "int8 can be emulated only in a model with QuantizeLinear and "
                    "DequantizeLinear pairs: give a dump to judge in it");

    Manner manner = {MANNER_EXACT, .tamper = bypass, .context = &own};
    advice->budget = (int)count + 1;
    TRY(expect_outputs(advice, &manner));
    TRY(emulate(advice, &(Manner){.kind = MANNER_EXACT}, &advice->report.error_before));
    advice->report.error_after = advice->report.error_before;
    for (size_t i = 0; i < count; i++) {
        own.active = costs[i].node;
        TRY(emulate(advice, &manner, &costs[i].cost));
    }
    qsort(costs, count, sizeof *costs, dearest_first);
    for (size_t i = 0; i < count; i++)
        TRY(add_layer(advice, costs[i].node, costs[i].cost));
    return STATUS_OK;
}
