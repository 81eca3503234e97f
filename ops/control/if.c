/* If: runs one of two subgraphs, and gives its outputs. A branch has no inputs: it reads the values
 * around it by name. The branch that is not taken is neither checked nor run. */
#include "ops/shape/indexing.h"

static Status evaluate(Call *call)
{
    TRY(expect_count(call->in[0], 1, "the condition"));
    const char *name = tensor_integer(call->in[0], 0) ? "then_branch" : "else_branch";
    const Graph *branch = attribute_graph(call, name);
    REQUIRE(branch, "the attribute \"%s\" is missing", name);
    REQUIRE(branch->input_count == 0, "%s must have no inputs", name);
    REQUIRE(branch->output_count == call->output_count, "%s has %d outputs, and the node has %d",
            name, branch->output_count, call->output_count);
    return run_subgraph(call, branch, NULL, call->out);
}

static const Operator operators[] = {
    {.name = "If",
     .since = 1,
     .inputs = {1, 1},
     .outputs = {1, MANY},
     .types = TYPES_BOOL,
     .evaluate = evaluate},
};
OPERATOR_FILE(if_else, operators);
