/* The textbook loops of ops/nn/textbook.h give the bits of the operators that they explain. */
#include "tests/support/sessions.h"

#include "core/call.h"
#include "ops/nn/textbook.h"
#include "ops/table.h"

enum { TRIALS = 40, MOST_ELEMENTS = 4096, MOST_INPUTS = 5 };

static uint64_t seed;

static int64_t from_to(int64_t least, int64_t most)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return least + (int64_t)(seed >> 11) % (most - least + 1);
}

/* Doubles from -2 to 2 that use all their bits, so that another order of summation would show. */
static Tensor random_tensor(Shape shape)
{
    Tensor tensor;
    assert_int_equal(tensor_create(&tensor, TYPE_FLOAT64, &shape), STATUS_OK);
    for (int64_t i = 0; i < tensor_count(&tensor); i++)
        ((double *)tensor.data)[i] = (double)from_to(0, (1LL << 53) - 1) * 0x1p-51 - 2;
    return tensor;
}

/* Runs a node of the reference operator, and releases its inputs. */
static void assert_operator_gives(Node node, Tensor *inputs, const double *y, int64_t count)
{
    int input_values[MOST_INPUTS] = {0}, output_value = 0;
    node.domain = "";
    node.opset = NEWEST_OPSET;
    node.op = operator_find("", node.op_type, node.opset);
    node.inputs = input_values;
    node.outputs = &output_value;
    node.output_count = 1;

    Runtime runtime = {.threads = 1};
    Buffer *workspace = NULL;
    Call call;
    assert_int_equal(call_begin(&call, &runtime, &node, inputs), STATUS_OK);
    assert_string_equal(call_compute(&call, &workspace) == STATUS_OK ? "" : error_message(), "");
    assert_int_equal(tensor_count(&call.out[0]), count);
    assert_memory_equal(call.out[0].data, y, (size_t)count * sizeof *y);

    call_release(&call);
    buffer_release(workspace);
    for (int i = 0; i < node.input_count; i++)
        tensor_release(&inputs[i]);
}

static Conv2d random_sizes(void)
{
    Conv2d s;
    s.in_channels = from_to(1, 4);
    s.out_channels = from_to(1, 4);
    s.height = from_to(5, 9);
    s.width = from_to(5, 9);
    s.rows = from_to(1, 3);
    s.columns = from_to(1, 3);
    s.stride = from_to(1, 3);
    s.dilation = from_to(1, 2);
    s.pad = from_to(0, 2);
    s.out_height = (s.height + 2 * s.pad - (s.rows - 1) * s.dilation - 1) / s.stride + 1;
    s.out_width = (s.width + 2 * s.pad - (s.columns - 1) * s.dilation - 1) / s.stride + 1;
    return s;
}

static void assert_conv_gives(const char *name, Conv2d s, Tensor *inputs, int count,
                              const double *y)
{
    const int64_t strides[] = {s.stride, s.stride}, dilations[] = {s.dilation, s.dilation};
    const int64_t pads[] = {s.pad, s.pad, s.pad, s.pad};
    Attribute attributes[] = {{"strides", ATTRIBUTE_INTS, 2, .ints = strides},
                              {"dilations", ATTRIBUTE_INTS, 2, .ints = dilations},
                              {"pads", ATTRIBUTE_INTS, 4, .ints = pads}};
    Node node = {
        .op_type = name, .input_count = count, .attributes = attributes, .attribute_count = 3};
    assert_operator_gives(node, inputs, y, s.out_channels * s.out_height * s.out_width);
}

static void conv_2d_is_conv(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        Conv2d s = random_sizes();
        Tensor x = random_tensor((Shape){4, {1, s.in_channels, s.height, s.width}});
        Tensor w = random_tensor((Shape){4, {s.out_channels, s.in_channels, s.rows, s.columns}});
        Tensor bias = random_tensor((Shape){1, {s.out_channels}});
        double y[MOST_ELEMENTS];
        conv_2d(s, x.data, w.data, bias.data, y);
        assert_conv_gives("Conv", s, (Tensor[]){x, w, bias}, 3, y);
    }
}

static void deform_conv_2d_is_deform_conv(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        Conv2d s = random_sizes();
        int64_t taps = s.rows * s.columns;
        Tensor x = random_tensor((Shape){4, {1, s.in_channels, s.height, s.width}});
        Tensor w = random_tensor((Shape){4, {s.out_channels, s.in_channels, s.rows, s.columns}});
        Tensor bias = random_tensor((Shape){1, {s.out_channels}});
        Tensor offset = random_tensor((Shape){4, {1, 2 * taps, s.out_height, s.out_width}});
        Tensor mask = random_tensor((Shape){4, {1, taps, s.out_height, s.out_width}});
        double y[MOST_ELEMENTS];
        deform_conv_2d(s, x.data, w.data, bias.data, offset.data, mask.data, y);
        assert_conv_gives("DeformConv", s, (Tensor[]){x, w, offset, bias, mask}, 5, y);
    }
}

static void attention_head_is_attention(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t tokens = from_to(1, 20), size = from_to(1, 20);
        Tensor qkv[3];
        for (int i = 0; i < 3; i++)
            qkv[i] = random_tensor((Shape){4, {1, 1, tokens, size}});
        double weights[MOST_ELEMENTS], y[MOST_ELEMENTS];
        attention_head(qkv[0].data, qkv[1].data, qkv[2].data, tokens, size, weights, y);
        assert_operator_gives((Node){.op_type = "Attention", .input_count = 3}, qkv, y,
                              tokens * size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conv_2d_is_conv),
        cmocka_unit_test(deform_conv_2d_is_deform_conv),
        cmocka_unit_test(attention_head_is_attention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
