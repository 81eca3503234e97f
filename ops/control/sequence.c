/* Sequences: lists of tensors of one type and any shapes. No operator changes a list; a new one
 * shares the tensors of the old.
 *
 *     SequenceEmpty, SequenceConstruct   a list of nothing, or of the inputs
 *     SequenceLength, SequenceAt         len(list), list[position]
 *     SequenceInsert, SequenceErase      the list with one item more or less; by default the last
 *     SplitToSequence                    Split, with the parts in a list
 *     ConcatFromSequence                 Concat of the items, along an old axis or a new one */
#include <inttypes.h>

#include "ops/shape/concat.h"
#include "ops/shape/indexing.h"

static int64_t length_of(const Tensor *sequence)
{
    return sequence->shape.dims[0];
}

/* Input `index`, from the front, as a number from 0 to `most`. If it is left out, `most`. */
static Status read_position(const Call *call, int index, int64_t most, int64_t *position)
{
    const Tensor *input = optional_input(call, index);
    if (input)
        TRY(expect_scalar(input, TYPES_INDEX, "the position"));
    int64_t given = input ? index_at(input, 0) : most, length = length_of(call->in[0]);
    *position = from_front(given, length);
    if (*position < 0 || *position > most)
        return fail(STATUS_BAD_INPUT,
                    "position %" PRId64 " is out of range for a sequence of %" PRId64, given,
                    length);
    return STATUS_OK;
}

static void share_items(Tensor *to, const Tensor *from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = tensor_share(&from[i]);
}

static Status construct(Call *call)
{
    TRY(sequence_create(&call->out[0], call->input_count));
    for (int i = 0; i < call->input_count; i++) {
        REQUIRE(call->in[i], "input %d is missing", i);
        TRY(expect_same_type(call->in[i], call->in[0], "an item"));
        TRY(tensor_keep(call->in[i], &sequence_items(&call->out[0])[i]));
    }
    return STATUS_OK;
}

static Status length(Call *call)
{
    TRY(tensor_create(&call->out[0], TYPE_INT64, &(Shape){0}));
    *(int64_t *)call->out[0].data = length_of(call->in[0]);
    return STATUS_OK;
}

static Status at(Call *call)
{
    int64_t position;
    TRY(read_position(call, 1, length_of(call->in[0]) - 1, &position));
    return tensor_keep(&sequence_items(call->in[0])[position], &call->out[0]);
}

/* A list that grows in a loop must not be copied at every turn. So it is made with spare slots, and
 * the longer list shares its storage: the shorter one never looks past its own length. Only the
 * first to ask gets the slot, whichever thread that is. */
static bool append_in_place(const Tensor *sequence, const Tensor *item)
{
    const Buffer *storage = sequence->storage;
    Tensor *slot = sequence_items(sequence) + length_of(sequence);
    Type vacant = TYPE_UNDEFINED;
    if (!storage || (char *)(slot + 1) > (char *)storage->data + storage->bytes ||
        !atomic_compare_exchange_strong((_Atomic Type *)&slot->type, &vacant, item->type))
        return false;
    slot->shape = item->shape;
    slot->data = item->data;
    slot->storage = buffer_retain(item->storage);
    return true;
}

static Status insert_kept(Call *call, const Tensor *item, int64_t position)
{
    const Tensor *old = call->in[0];
    Tensor *result = &call->out[0];
    int64_t length = length_of(old);
    if (position == length && append_in_place(old, item)) {
        *result = tensor_share(old);
        result->identity = 0;
    } else {
        TRY(sequence_create(result, 2 * length + 1));
        Tensor *items = sequence_items(result);
        share_items(items, sequence_items(old), position);
        share_items(items + position, item, 1);
        share_items(items + position + 1, sequence_items(old) + position, length - position);
    }
    result->shape.dims[0] = length + 1;
    return STATUS_OK;
}

static Status insert(Call *call)
{
    int64_t position;
    TRY(read_position(call, 2, length_of(call->in[0]), &position));
    TRY(expect_type(call->in[1], TYPES_TENSOR, "the new item"));
    if (length_of(call->in[0]) > 0)
        TRY(expect_same_type(call->in[1], sequence_items(call->in[0]), "the new item"));

    Tensor item;
    TRY(tensor_keep(call->in[1], &item));
    Status status = insert_kept(call, &item, position);
    tensor_release(&item);
    return status;
}

static Status erase(Call *call)
{
    Tensor *items = sequence_items(call->in[0]), *result = &call->out[0];
    int64_t last = length_of(call->in[0]) - 1, position;
    TRY(read_position(call, 1, last, &position));

    /* Without its first or last item, a list is a stretch of the old one. */
    if (call->in[0]->storage && (position == 0 || position == last)) {
        *result = (Tensor){.type = TYPE_SEQUENCE,
                           .shape = {1, {last}},
                           .data = position == 0 ? items + 1 : items,
                           .storage = buffer_retain(call->in[0]->storage)};
        return STATUS_OK;
    }
    TRY(sequence_create(result, last));
    share_items(sequence_items(result), items, position);
    share_items(sequence_items(result) + position, items + position + 1, last - position);
    return STATUS_OK;
}

/* The second input lists the lengths of the parts, or as a scalar gives one for all. */
static Status split(Call *call)
{
    const Tensor *x = call->in[0], *lengths = optional_input(call, 1);
    int axis;
    TRY(resolve_axis(attribute_int(call, "axis", 0), x->shape.rank, &axis));
    int64_t total = x->shape.dims[axis], start = 0;
    bool listed = lengths && lengths->shape.rank > 0;
    bool drops_axis = !lengths && !attribute_int(call, "keepdims", 1);
    if (lengths) {
        TRY(expect_type(lengths, TYPES_INDEX, "the lengths"));
        TRY(expect_rank(lengths, 0, 1, "the lengths"));
        TRY(check_range(lengths, listed ? 0 : 1, listed ? total : INT64_MAX, "the length"));
    }
    int64_t each = lengths && !listed ? min_int(index_at(lengths, 0), MAX_ELEMENTS) : 1;
    int64_t count = listed ? tensor_count(lengths) : divide_up(total, each);

    TRY(sequence_create(&call->out[0], count));
    for (int64_t i = 0; i < count; i++) {
        Tensor *part = &sequence_items(&call->out[0])[i];
        int64_t length = listed ? index_at(lengths, i) : min_int(each, total - start);
        REQUIRE(length <= total - start, "the lengths add up to more than %" PRId64, total);
        TRY(copy_part(x, axis, start, length, part));
        if (drops_axis)
            shape_remove(&part->shape, axis);
        start += length;
    }
    REQUIRE(start == total, "the lengths add up to %" PRId64 ", not %" PRId64, start, total);
    return STATUS_OK;
}

static Status concat(Call *call)
{
    const Tensor *items = sequence_items(call->in[0]);
    int64_t count = length_of(call->in[0]), axis = attribute_int(call, "axis", 0);
    REQUIRE(has_attribute(call, "axis"), "the attribute \"axis\" is missing");
    REQUIRE(count > 0, "the sequence is empty");

    Tensor *views;
    const Tensor **parts;
    TRY_ALLOCATE(views, pool_copy(&call->pool, items, (size_t)count, sizeof *views));
    TRY_ALLOCATE(parts, pool_allocate(&call->pool, (size_t)count, sizeof(const Tensor *)));
    bool stacks = attribute_int(call, "new_axis", 0) != 0;
    for (int64_t i = 0; i < count; i++) {
        parts[i] = &views[i];
        if (stacks) {
            int new_axis;
            TRY(expect_shape(&items[i], &items[0].shape, "an item"));
            TRY(resolve_axis(axis, items[i].shape.rank + 1, &new_axis));
            TRY(shape_insert(&views[i].shape, new_axis, 1));
        }
    }

    Concat concat;
    Shape shape;
    TRY(concat_shape(parts, count, axis, &concat, &shape));
    TRY(tensor_create(&call->out[0], items[0].type, &shape));
    int64_t rows = shape_product(&shape, 0, concat.axis), offset = 0;
    for (int64_t i = 0; i < count; i++)
        concat_copy(&concat, parts[i], &call->out[0], &offset, 0, rows);
    return STATUS_OK;
}

#define SEQUENCE(op_name, least, most, input_types, function)                       \
    {                                                                               \
        .name = (op_name), .since = 11, .inputs = {least, most}, .outputs = {1, 1}, \
        .types = (input_types), .evaluate = (function)                              \
    }

static const Operator operators[] = {
    SEQUENCE("SequenceEmpty", 0, 0, 0, construct),
    SEQUENCE("SequenceConstruct", 1, MANY, TYPES_TENSOR, construct),
    SEQUENCE("SequenceLength", 1, 1, TYPE_BIT(TYPE_SEQUENCE), length),
    SEQUENCE("SequenceAt", 2, 2, TYPE_BIT(TYPE_SEQUENCE), at),
    SEQUENCE("SequenceInsert", 2, 3, TYPE_BIT(TYPE_SEQUENCE), insert),
    SEQUENCE("SequenceErase", 1, 2, TYPE_BIT(TYPE_SEQUENCE), erase),
    SEQUENCE("SplitToSequence", 1, 2, TYPES_TENSOR, split),
    SEQUENCE("ConcatFromSequence", 1, 1, TYPE_BIT(TYPE_SEQUENCE), concat),
};
OPERATOR_FILE(sequence, operators);
