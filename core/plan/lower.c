/* The second half of planning: nodes become steps. A node that only rearranges its input becomes a
 * view, the backend takes what it can, and the rest run their reference kernels. */
#include "core/plan/internal.h"

/* Forcing a postponed node forces those before it, by recursion. */
enum { LONGEST_POSTPONED_CHAIN = 32 };

void *plan_step(Plan *plan, const char *kernel, StepFunction *run, size_t size, double flops)
{
    void *parameters = plan_allocate(plan, 1, size);
    Step *steps = pool_grow(&plan->draft, plan->steps, (size_t)plan->step_count, sizeof *steps);
    if (!parameters || !steps)
        return NULL;
    steps[plan->step_count++] = (Step){.run = run,
                                       .parameters = parameters,
                                       .node = plan->current,
                                       .kernel = kernel,
                                       .flushes_subnormals = true,
                                       .flops = flops};
    plan->steps = steps;
    return parameters;
}

void plan_keep_subnormals(Plan *plan)
{
    plan->steps[plan->step_count - 1].flushes_subnormals = false;
}

void plan_absorb(Plan *plan, const Call *call)
{
    (void)plan;
    node_of(call)->state = NODE_LOWERED;
}

bool plan_postpone(Plan *plan, const Call *call)
{
    PlanNode *node = node_of(call);
    int waiting = 1;
    for (int i = 0; i < call->input_count; i++) {
        const Call *before = plan_postponed(plan, input_value(call, i));
        if (before)
            waiting = (int)max_int(waiting, node_of(before)->waiting + 1);
    }
    if (node->forced || waiting > LONGEST_POSTPONED_CHAIN ||
        plan_is_exposed(plan, output_value(call)))
        return false;
    node->state = NODE_POSTPONED;
    node->waiting = waiting;
    return true;
}

bool plan_has_given_output(const Plan *plan, const Node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (plan_is_given(plan, node->outputs[i]))
            return true;
    return false;
}

/* A value that the caller gave keeps that tensor, whatever its node computes. */
static Status define_output(Plan *plan, const Call *call, int index, const View *view)
{
    int value = has_output(call, index) ? call->node->outputs[index] : NO_VALUE;
    return plan_is_given(plan, value) ? STATUS_OK : plan_define(plan, value, view);
}

static Status lower_reshape(Plan *plan, const Call *call)
{
    View input, output;
    TRY(plan_view(plan, input_value(call, 0), &input));
    if (!view_reshape(&input, &call->out[0].shape, &output)) {
        /* Its readers may do without a copy of what is only repeated. */
        if (view_repeats(&input) && !plan_has_given_output(plan, call->node) &&
            plan_postpone(plan, call))
            return STATUS_OK;
        TRY(plan_view_as(plan, input_value(call, 0), input.type, layout_plain(), &input));
        view_reshape(&input, &call->out[0].shape, &output);
    }
    return define_output(plan, call, 0, &output);
}

static Status lower_restride(Plan *plan, const Call *call)
{
    const Call *before = plan_postponed(plan, input_value(call, 0));
    if (before && (before->node->op->flags & OP_RESHAPES) && call->output_count == 1 &&
        !plan_has_given_output(plan, call->node) && plan_postpone(plan, call))
        return STATUS_OK;
    View input;
    TRY(plan_view(plan, input_value(call, 0), &input));
    for (int i = 0; i < call->output_count; i++) {
        if (!has_output(call, i))
            continue;
        View output = {input.region, input.offset, input.type, call->out[i].shape, {{0}}};
        if (shape_count(&output.shape) > 0)
            output.offset += call->node->op->restride(call, i, &input.strides, &output.strides);
        TRY(define_output(plan, call, i, &output));
    }
    return STATUS_OK;
}

typedef struct {
    Call *call;
    void *workspace;
} ReferenceStep;

static Status run_reference(void *parameters, int threads)
{
    (void)threads;
    const ReferenceStep *step = parameters;
    return call_execute(step->call, step->workspace);
}

static Status lower_reference(Plan *plan, Call *call)
{
    View *inputs;
    TRY(plan_keep_call(plan, call, &call));
    TRY_ALLOCATE(inputs, plan_allocate_briefly(plan, (size_t)call->input_count, sizeof *inputs));
    for (int i = 0; i < call->input_count; i++)
        if (call->in[i])
            TRY(plan_view_as(plan, input_value(call, i), call->in[i]->type, layout_plain(),
                             &inputs[i]));

    ReferenceStep *step;
    TRY_ALLOCATE(
        step, plan_step(plan, "reference", run_reference, sizeof *step, 2 * call->multiply_adds));
    plan->steps[plan->step_count - 1].reference = true;
    plan_keep_subnormals(plan);
    step->call = call;
    plan_scratch(plan, &step->workspace, call_workspace_bytes(call));
    for (int i = 0; i < call->input_count; i++)
        if (call->in[i])
            plan_bind(plan, &call_input(call, i)->data, &inputs[i]);
    for (int i = 0; i < call_output_slots(call); i++) {
        if (call->out[i].type == TYPE_UNDEFINED)
            continue;
        View output;
        TRY(plan_new_view(plan, call->out[i].type, &call->out[i].shape, layout_plain(), &output));
        plan_bind(plan, &call->out[i].data, &output);
        TRY(define_output(plan, call, i, &output));
    }
    return STATUS_OK;
}

static Status lower_node(Plan *plan, PlanNode *node)
{
    Call *call = &node->call;
    if (call->node->op->flags & OP_RESHAPES)
        return lower_reshape(plan, call);
    if (call->node->op->restride)
        return lower_restride(plan, call);
    if (plan_has_given_output(plan, call->node))
        return lower_reference(plan, call);
    TRY(plan->runtime->backend->lower(plan, call));
    bool taken = node->state != NODE_PLANNED ||
                 (has_output(call, 0) && plan->values[output_value(call)]->views);
    return taken ? STATUS_OK : lower_reference(plan, call);
}

static Status visit(Plan *plan, PlanNode *node)
{
    const Node *outer = plan->current;
    plan->current = &plan->source->nodes[node->origin];
    Status status = lower_node(plan, node);
    if (node->state == NODE_PLANNED)
        node->state = NODE_LOWERED;
    plan->current = outer;
    return status;
}

Status plan_force(Plan *plan, PlanNode *node)
{
    node->state = NODE_PLANNED;
    node->forced = true;
    plan->values[output_value(&node->call)]->exposed = true; /* so that it is not fused away */
    return visit(plan, node);
}

/* Gives a returned value a region of its own, outside the arena: where possible, the one that its
 * producer writes anyway. */
static Status make_result(Plan *plan, int index)
{
    PlanValue *value = plan->values[index];
    const Tensor *tensor = &value->tensor;
    if (value->given != NOT_GIVEN || tensor->identity)
        return STATUS_OK;

    View view, copy;
    TRY(plan_view_as(plan, index, tensor->type, layout_plain(), &view));
    const Region *region = &plan->regions[view.region];
    if (region->kind != REGION_ARENA || region->bytes != tensor_bytes(tensor)) {
        TRY(plan_new_view(plan, tensor->type, &tensor->shape, layout_plain(), &copy));
        if (tensor_count(tensor) > 0)
            TRY(plan->runtime->backend->copy(plan, tensor->type, &copy, &view));
        view = copy;
    }
    plan->regions[view.region].kind = REGION_RESULT;
    value->region = view.region;
    return STATUS_OK;
}

typedef struct {
    const Runtime *runtime;
    int node, value;
    Tensor tensor;
} ObserveStep;

static Status run_observe(void *parameters, int threads)
{
    (void)threads;
    const ObserveStep *step = parameters;
    const Observer *observer = &step->runtime->observer;
    return observer->value(observer->context, step->node, step->value, &step->tensor);
}

static Status observe(Plan *plan, int node, int value)
{
    const Tensor *tensor = plan_tensor(plan, value);
    View view;
    if (tensor->identity)
        TRY(plan_pin_constant(plan, value, true));
    else
        TRY(plan_view_as(plan, value, tensor->type, layout_plain(), &view));

    ObserveStep *step;
    TRY_ALLOCATE(step, plan_step(plan, "watcher", run_observe, sizeof *step, 0));
    plan_keep_subnormals(plan);
    *step = (ObserveStep){plan->runtime, node, value, *tensor};
    step->tensor.identity = 0;
    if (!tensor->identity)
        plan_bind(plan, &step->tensor.data, &view);
    return STATUS_OK;
}

static Status publish_outputs(Plan *plan, const PlanNode *planned)
{
    const Node *node = planned->node;
    plan->current = &plan->source->nodes[planned->origin];
    for (int i = 0; i < node->output_count; i++) {
        int value = node->outputs[i];
        if (value != NO_VALUE && plan->values[value]->returned)
            TRY(make_result(plan, value));
        if (value != NO_VALUE && plan->observed && !plan_is_given(plan, value))
            TRY(observe(plan, planned->origin, value));
    }
    return STATUS_OK;
}

/* What is only carried goes on as a constant, which may stay unaligned where the file has it. */
static Status pin_returned_constants(Plan *plan, IndexList values, bool aligned)
{
    for (int i = 0; i < values.count; i++) {
        if (plan_is_constant(plan, values.items[i]))
            TRY(plan_pin_constant(plan, values.items[i], aligned));
        plan_release_transients(plan);
    }
    return STATUS_OK;
}

Status plan_lower(Plan *plan)
{
    for (int n = 0; n < plan->node_count; n++) {
        PlanNode *node = plan->nodes[n];
        NodeState state = node->state;
        TRY(runtime_poll(plan->runtime));
        if (state == NODE_PLANNED)
            TRY(plan_node_error(plan, node, visit(plan, node)));
        if (state != NODE_UNUSED && state != NODE_FRONTIER)
            TRY(publish_outputs(plan, node));
        plan_release_transients(plan);
    }
    TRY(pin_returned_constants(plan, plan->carried, false));
    TRY(pin_returned_constants(plan, plan->wanted, true));

    TRY(plan->deferred_failure);
    TRY(plan_chain_steps(plan));
    TRY(plan_place_regions(plan));
    return plan_finish(plan);
}
