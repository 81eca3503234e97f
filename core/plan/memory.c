/* The views of a plan's values, and the regions of memory behind them. */
#include "core/plan/internal.h"

Status plan_add_region(Plan *plan, Region region, int *index)
{
    Region *regions;
    TRY_ALLOCATE(regions,
                 pool_grow(&plan->draft, plan->regions, (size_t)plan->region_count, sizeof region));
    region.first_step = region.last_step = NO_STEP;
    region.alias = NO_ALIAS;
    *index = plan->region_count++;
    regions[*index] = region;
    plan->regions = regions;
    return STATUS_OK;
}

static Status whole_view(Plan *plan, Region region, Type type, const Shape *shape, Layout layout,
                         View *view)
{
    TRY(shape_check(shape));
    *view = (View){.type = type, .shape = *shape, .strides = layout_strides(&layout, shape)};
    region.bytes = (size_t)shape_count(shape) * type_size(type);
    return plan_add_region(plan, region, &view->region);
}

Status plan_new_view(Plan *plan, Type type, const Shape *shape, Layout layout, View *view)
{
    return whole_view(plan, (Region){.kind = REGION_ARENA}, type, shape, layout, view);
}

Status plan_fixed_view(Plan *plan, Type type, const Shape *shape, const void *data, View *view)
{
    Region region = {.kind = REGION_FIXED, .address = (char *)data};
    return whole_view(plan, region, type, shape, layout_plain(), view);
}

Status plan_define(Plan *plan, int value, const View *view)
{
    if (value == NO_VALUE)
        return STATUS_OK;
    ViewList **end = &plan->values[value]->views;
    while (*end)
        end = &(*end)->next;
    TRY_ALLOCATE(*end, plan_allocate_draft(plan, 1, sizeof **end));
    (*end)->view = *view;
    return STATUS_OK;
}

View **plan_reservation(Plan *plan, int value)
{
    return &plan->values[value]->reservation;
}

Status plan_view(Plan *plan, int index, View *view)
{
    PlanValue *value = plan->values[index];
    const Tensor *tensor = &value->tensor;
    if (tensor->identity)
        return plan_constant_view(plan, index, tensor->type, view);
    if (!value->views && value->given != NOT_GIVEN) {
        Region region = {.kind = REGION_GIVEN, .given = value->given};
        TRY(whole_view(plan, region, tensor->type, &tensor->shape, layout_plain(), view));
        TRY(plan_define(plan, index, view));
    }
    if (plan_postponed(plan, index))
        TRY(plan_force(plan, value->producer));
    if (!value->views)
        return fail(STATUS_UNSUPPORTED, "internal error: the plan lost value %d", index);
    *view = value->views->view;
    return STATUS_OK;
}

Status plan_view_as(Plan *plan, int index, Type type, Layout layout, View *view)
{
    View source;
    if (plan_is_constant(plan, index))
        TRY(plan_constant_view(plan, index, type, &source));
    else
        TRY(plan_view(plan, index, &source));

    ViewList first = {source, plan->values[index]->views};
    for (const ViewList *each = &first; each; each = each->next)
        if (each->view.type == type && view_has_layout(&each->view, &layout)) {
            *view = each->view;
            return STATUS_OK;
        }
    TRY(plan_new_view(plan, type, &source.shape, layout, view));
    if (shape_count(&source.shape) > 0)
        TRY(plan->runtime->backend->copy(plan, plan->values[index]->tensor.type, view, &source));
    return plan_define(plan, index, view);
}

void plan_bind(Plan *plan, void *pointer, const View *view)
{
    Relocation *relocations = pool_grow(&plan->draft, plan->relocations,
                                        (size_t)plan->relocation_count, sizeof *relocations);
    if (!relocations) {
        plan->deferred_failure = STATUS_NO_MEMORY;
        return;
    }
    int64_t offset = view->offset * (int64_t)type_size(view->type);
    relocations[plan->relocation_count++] = (Relocation){pointer, view->region, offset};
    plan->relocations = relocations;

    Region *region = &plan->regions[view->region];
    region->last_step = plan->step_count - 1;
    if (region->first_step == NO_STEP)
        region->first_step = region->last_step;
}

void plan_may_overwrite(Plan *plan, const View *output, const View *input)
{
    Region *to = &plan->regions[output->region];
    const Region *from = &plan->regions[input->region];
    View moved = *output;
    moved.region = input->region;
    if (!to->writer && from->kind == REGION_ARENA && from->bytes == to->bytes &&
        view_equal(&moved, input)) {
        to->overwritten = input->region;
        to->writer = plan->steps[plan->step_count - 1].parameters;
    }
}

void plan_scratch(Plan *plan, void *pointer, uint64_t bytes)
{
    View view = {.type = TYPE_UINT8};
    /* Where a size has 32 bits, too large a request must fail, and not wrap. */
    Region region = {.kind = REGION_ARENA, .bytes = bytes < PTRDIFF_MAX ? bytes : PTRDIFF_MAX};
    Status status = plan_add_region(plan, region, &view.region);
    if (status == STATUS_OK)
        plan_bind(plan, pointer, &view);
    else
        plan->deferred_failure = status;
}
