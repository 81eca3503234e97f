#include "ops/twins/twins.h"

const TwinKernels *twin_kernels(const Call *call)
{
    Isa isa = call->runtime->isa;
    if (isa == ISA_PORTABLE)
        return NULL;
#if defined(__x86_64__)
    return isa == ISA_AVX512 || isa == ISA_AVX512_VNNI ? &avx512_twins : &avx2_twins;
#elif defined(__aarch64__)
    return &neon_twins;
#elif defined(__wasm_simd128__)
    return &wasm_twins;
#else
    return NULL;
#endif
}

bool use_stored_floats(Call *call)
{
    const TypeSet stored = TYPE_BIT(TYPE_FLOAT32) | TYPE_BIT(TYPE_FLOAT64);
    for (int i = 0; i < call->input_count; i++)
        if (call->in[i] && !type_in(call->in[i]->type, stored))
            return false;
    if (!type_in(call->out[0].type, stored))
        return false;
    call->elements = ELEMENTS_RAW;
    return true;
}

Floats input_floats(const Call *call, int index)
{
    const Tensor *input = optional_input(call, index);
    if (!input)
        return (Floats){NULL, TYPE_FLOAT64};
    return (Floats){call->wide_in[index],
                    call->elements == ELEMENTS_RAW ? input->type : TYPE_FLOAT64};
}

Floats output_floats(const Call *call)
{
    return (Floats){call->wide_out[0],
                    call->elements == ELEMENTS_RAW ? call->out[0].type : TYPE_FLOAT64};
}

Status choose_twin(Call *call)
{
    if (!twin_kernels(call) || !type_in(call->out[0].type, TYPES_FLOAT) ||
        tensor_count(&call->out[0]) == 0)
        return STATUS_OK;
    choose_conv_twin(call);
    choose_deform_conv_twin(call);
    choose_matmul_twin(call);
    choose_elementwise_twin(call);
    choose_random_twin(call);
    return STATUS_OK;
}
