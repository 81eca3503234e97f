/* SparseAttention (domain com.microsoft): GroupQueryAttention in which the queries and the keys are
 * cut into blocks, and a block of queries sees only some blocks of keys. The heads take the layouts
 * in turn. A layout lists the blocks that are seen, row after row, in block_col_indices, and
 * block_row_indices says where each row starts in that list. */
#include "ops/contrib/sparse_attention.h"

#include <inttypes.h>
#include <math.h>

#include "ops/contrib/respelled.h"
#include "ops/shape/indexing.h"
#include "ops/table.h"

void sparse_hide_keys(const Call *call, int64_t head, int64_t position, PositionRange keys,
                      double *scores)
{
    const Tensor *starts = call->in[GQA_BLOCK_ROWS], *columns = call->in[GQA_BLOCK_COLUMNS];
    int64_t size = ((const GroupQuery *)call->state)->block_size;
    int64_t layout = head % starts->shape.dims[0];
    int64_t row = layout * starts->shape.dims[1] + position / size;
    for (int64_t block = keys.begin / size; block * size < keys.end; block++) {
        bool listed = false;
        for (int64_t i = index_at(starts, row); i < index_at(starts, row + 1); i++)
            listed = listed || index_at(columns, layout * columns->shape.dims[1] + i) == block;
        for (int64_t j = max_int(block * size, keys.begin);
             !listed && j < min_int((block + 1) * size, keys.end); j++)
            scores[j - keys.begin] = -INFINITY;
    }
}

enum {
    PAST_VALUE = 4,
    BLOCK_ROWS,
    BLOCK_COLUMNS,
    TOTAL_LENGTH,
    LENGTHS,
    COSINES,
    SINES
}; /* inputs */

/* The operator's own call, and not the inner one. */
static Status run(const Call *call)
{
    const GroupQuery *g = ((const Respelled *)call->state)->inner.state;
    TRY(check_range(call->in[BLOCK_ROWS], 0, call->in[BLOCK_COLUMNS]->shape.dims[1],
                    "an entry of block_row_indices"));
    TRY(check_range(call->in[LENGTHS], 1, g->total_length, "a sequence's length"));
    return respelled_run(call);
}

static Status check_layouts(const Call *call, const GroupQuery *g)
{
    for (int i = BLOCK_ROWS; i <= BLOCK_COLUMNS; i++) {
        const char *role = i == BLOCK_ROWS ? "block_row_indices" : "block_col_indices";
        TRY(expect_type(call->in[i], TYPES_INDEX, role));
        TRY(expect_rank(call->in[i], 2, 2, role));
    }
    const int64_t *dims = call->in[BLOCK_ROWS]->shape.dims;
    REQUIRE(dims[0] >= 1 && dims[0] == call->in[BLOCK_COLUMNS]->shape.dims[0],
            "block_row_indices and block_col_indices need a row for each layout");
    if (divide_up(g->total_length, g->block_size) >= dims[1])
        return fail(STATUS_BAD_INPUT,
                    "total_sequence_length is %" PRId64 ", and the layouts have only %" PRId64
                    " blocks of %" PRId64,
                    g->total_length, max_int(dims[1] - 1, 0), g->block_size);
    return STATUS_OK;
}

static Status prepare(Call *call)
{
    Respelled *r = call->state;
    REQUIRE(call->input_count > LENGTHS && call->in[BLOCK_ROWS] && call->in[BLOCK_COLUMNS],
            "the layouts or the lengths are left out");
    int64_t block_size = attribute_int(call, "sparse_block_size", 0);
    REQUIRE(block_size >= 1 && block_size <= MAX_ELEMENTS, "sparse_block_size is out of range");

    /* The same operator, but for room to take the layouts too. */
    Operator *wider;
    TRY_ALLOCATE(wider,
                 pool_copy(&call->pool, operator_find("com.microsoft", "GroupQueryAttention", 1), 1,
                           sizeof *wider));
    wider->inputs.most = GQA_BLOCK_COLUMNS + 1;
    respelled_begin(call, r, wider, 1);
    r->node.input_count = wider->inputs.most;
    for (int i = PAST_VALUE + 1; i < r->node.input_count; i++)
        r->inputs[i].source = NO_SOURCE;
    r->inputs[GQA_LAST_POSITIONS].source = LENGTHS;
    r->inputs[GQA_TOTAL_LENGTH].source = TOTAL_LENGTH;
    r->inputs[GQA_COSINES].source = COSINES;
    r->inputs[GQA_SINES].source = SINES;
    r->inputs[GQA_BLOCK_ROWS].source = BLOCK_ROWS;
    r->inputs[GQA_BLOCK_COLUMNS].source = BLOCK_COLUMNS;
    TRY(respelled_prepare(call, r));
    return check_layouts(call, r->inner.state);
}

static const Operator operators[] = {
    {.name = "SparseAttention",
     .domain = "com.microsoft",
     .since = 1,
     .inputs = {1, SINES + 1},
     .outputs = {1, 3},
     .types = TYPES_FLOAT,
     .flags = OP_PRODUCT,
     .state_size = sizeof(Respelled),
     .prepare = prepare,
     .run = run},
};
OPERATOR_FILE(sparse_attention, operators);
