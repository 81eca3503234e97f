/* The Attention operator, once the expansion has joined its cache and made its mask of floats. */
#include "ops/fast/nn/attention.h"
#include "ops/nn/attention.h"

View heads_view(const View *whole, const Heads *heads)
{
    const int64_t *step = whole->strides.step;
    int last = whole->shape.rank - 1;
    int64_t head_step = whole->shape.rank == 3 ? heads->size * step[last] : step[1];
    View view = *whole;
    view.shape = (Shape){4, {heads->batch, heads->heads, heads->tokens, heads->size}};
    view.strides = (Strides){{step[0], head_step, step[last - 1], step[last]}};
    return view;
}

static KeyRange up_to_itself(const void *context, int64_t batch, int64_t query)
{
    (void)context, (void)batch;
    return (KeyRange){0, query + 1};
}

Status lower_attention(Plan *plan, Call *call)
{
    const Attention *attention = call->state;
    const Tensor *mask = optional_input(call, ATTENTION_MASK);
    for (int i = 1; i < call->output_count; i++)
        if (has_output(call, i))
            return STATUS_OK;
    if (!is_single(call->out[0].type) || attention->cached || attention->softcap != 0 ||
        has_sliding_window(attention) || optional_input(call, ATTENTION_KEY_COUNTS) ||
        tensor_count(call->in[ATTENTION_V]) == 0 ||
        (mask && (!is_single(mask->type) || attention->mask_keys != attention->key.tokens ||
                  attention->mask_steps[3] != 1)))
        return STATUS_OK;

    AttentionViews views = {.sharing = attention->query.heads / attention->key.heads,
                            .scale = attention->scale,
                            .flops = 2 * call->multiply_adds,
                            .mask_count = mask != NULL,
                            .visible = attention->causal ? up_to_itself : NULL,
                            .hidden_rows_are_0 = true};
    View *inputs[] = {&views.queries, &views.keys, &views.values};
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        TRY(float_view(plan, input_value(call, i), i == ATTENTION_Q, inputs[i]));
    if (mask)
        TRY(plan_view_as(plan, input_value(call, ATTENTION_MASK), TYPE_FLOAT32, layout_plain(),
                         &views.masks[0]));
    TRY(attention_output(plan, call, &views.output));

    views.queries = heads_view(&views.queries, &attention->query);
    views.keys = heads_view(&views.keys, &attention->key);
    views.keys = view_permute(&views.keys, &(Layout){.axes = {0, 1, 3, 2}});
    views.values = heads_view(&views.values, &attention->value);
    views.output = heads_view(&views.output, &attention->output);
    memcpy(views.masks[0].strides.step, attention->mask_steps, sizeof attention->mask_steps);
    return plan_attention(plan, &views);
}
