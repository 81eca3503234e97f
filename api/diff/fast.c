/* Our own `fast` mode as the runtime under test.
 *
 * Asking for every tensor would switch off the fusions that most need checking. So the dump holds
 * the outputs, and what goes into each layer with weights: those are in memory anyway. */
#include <math.h>

#include "api/diff/diff.h"
#include "api/model_files.h"

enum { SAME_RESULT = 10000 }; /* two runs agree within one part in this many of the largest value */

static const Node *producer_of(const Graph *graph, int value)
{
    int node = graph->values[value].producer;
    return node == NO_NODE ? NULL : &graph->nodes[node];
}

/* The integers behind a DequantizeLinear, which is where an int8 layer starts. */
static int stored_form(const Graph *graph, int value)
{
    const Node *node = producer_of(graph, value);
    bool dequantizes = node && is_listed(" DequantizeLinear ", node->op->name) &&
                       node->input_count > 0 && node->inputs[0] != NO_VALUE;
    return dequantizes ? node->inputs[0] : value;
}

static void mark_layer_inputs(const Subject *subject, bool *varying, bool *chosen)
{
    const Graph *graph = subject->graph;
    for (int i = 0; i < subject->feed_count; i++)
        varying[subject->feeds[i].value] = true;
    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        int varying_inputs = 0;
        for (int i = 0; i < node_reads(node); i++)
            varying_inputs += node->inputs[i] != NO_VALUE && varying[node->inputs[i]];
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NO_VALUE && varying_inputs &&
                !(node->op->flags & OP_READS_SHAPE))
                varying[node->outputs[i]] = true;

        bool is_layer = node->op->flags & OP_PRODUCT || role_of(node) == ROLE_REQUANTIZE;
        if (is_layer && varying_inputs == 1 && node->inputs[0] != NO_VALUE &&
            varying[node->inputs[0]])
            chosen[stored_form(graph, node->inputs[0])] = true;
    }
}

typedef struct {
    Subject subject;
    Binding *plain, *layered; /* the outputs; the outputs and then the layers' inputs */
    int output_count, layered_count;
} Runs;

static Status choose_values(Runs *runs)
{
    const Graph *graph = runs->subject.graph;
    Pool *pool = &runs->subject.pool;
    size_t values = (size_t)graph->value_count;
    bool *varying, *chosen, *taken;
    TRY_ALLOCATE(varying, pool_allocate(pool, values, sizeof(bool)));
    TRY_ALLOCATE(chosen, pool_allocate(pool, values, sizeof(bool)));
    TRY_ALLOCATE(taken, pool_allocate(pool, values, sizeof(bool)));
    TRY_ALLOCATE(runs->plain, pool_allocate(pool, values, sizeof(Binding)));
    TRY_ALLOCATE(runs->layered, pool_allocate(pool, values, sizeof(Binding)));
    mark_layer_inputs(&runs->subject, varying, chosen);

    for (int i = 0; i < graph->output_count; i++) {
        int value = graph->outputs[i];
        if (!taken[value])
            runs->plain[runs->output_count++].value = runs->layered[runs->layered_count++].value =
                value;
        taken[value] = true;
    }
    for (int value = 0; value < graph->value_count; value++)
        if (chosen[value] && !taken[value] && producer_of(graph, value))
            runs->layered[runs->layered_count++].value = value;
    return STATUS_OK;
}

static bool same_result(const Tensor *a, const Tensor *b)
{
    if (!type_in(a->type, TYPES_TENSOR) || !shape_equal(&a->shape, &b->shape))
        return shape_equal(&a->shape, &b->shape);
    double largest = 0, furthest = 0;
    for (int64_t i = 0, count = tensor_count(a); i < count; i++) {
        double x = tensor_real(a, i), y = tensor_real(b, i);
        if (isfinite(x) != isfinite(y))
            return false;
        largest = isfinite(x) ? fmax(largest, fabs(x)) : largest;
        furthest = fmax(furthest, fabs(x - y));
    }
    return furthest * SAME_RESULT <= largest;
}

static Status dump_fast(karat_diff *diff, Runs *runs)
{
    Subject *subject = &runs->subject;
    TRY(model_check_files(diff->session->model));
    TRY(subject_create(subject, diff->session));
    TRY(choose_values(runs));
    subject->runtime->mode = MODE_FAST;
    subject->runtime->precision = PRECISION_MODEL;
    TRY(run_graph(subject->runtime, subject->graph, subject->feeds, subject->feed_count,
                  runs->plain, runs->output_count));
    TRY(run_graph(subject->runtime, subject->graph, subject->feeds, subject->feed_count,
                  runs->layered, runs->layered_count));

    /* If watching changed the result, the run that users get is the one to judge. */
    bool same = true;
    for (int i = 0; i < runs->output_count; i++)
        same = same && same_result(&runs->plain[i].tensor, &runs->layered[i].tensor);
    const Binding *results = same ? runs->layered : runs->plain;
    for (int i = 0; i < (same ? runs->layered_count : runs->output_count); i++)
        TRY(add_dumped(diff, subject->graph->values[results[i].value].name, &results[i].tensor, 0));
    diff->of_fast = true;
    return STATUS_OK;
}

karat_status karat_diff_add_fast(karat_diff *diff)
{
    Loan loan = borrow_session(diff->session);
    Runs runs = {0};
    Status status = dump_fast(diff, &runs);
    for (int i = 0; i < runs.output_count; i++)
        tensor_release(&runs.plain[i].tensor);
    for (int i = 0; i < runs.layered_count; i++)
        tensor_release(&runs.layered[i].tensor);
    subject_release(&runs.subject);
    return_session(diff->session, loan);
    return (karat_status)status;
}
