/* What a file says about the type and shape of an input or an output. */
#include "onnx/importer.h"

static Status import_shape(Importer *importer, const Onnx__Shape *proto, Declaration *declaration)
{
    declaration->has_shape = true;
    for (size_t i = 0; i < proto->n_dim; i++) {
        /* Some exporters write an open size as -1. */
        const Onnx__Dimension *dim = proto->dim[i];
        bool fixed = dim->has_dim_value && dim->dim_value >= 0 && !*dim->dim_param;
        TRY(shape_append(&declaration->shape, fixed ? dim->dim_value : -1));
        if (*dim->dim_param)
            TRY(keep_text(importer, dim->dim_param, &declaration->dim_names[i]));
    }
    return STATUS_OK;
}

Status import_declaration(Importer *importer, const Onnx__Type *type, const Declaration **result)
{
    Declaration *declaration;
    TRY_ALLOCATE(declaration, pool_allocate(importer->pool, 1, sizeof *declaration));
    *result = declaration;

    if (type && type->optional_type) {
        declaration->is_optional = true;
        type = type->optional_type->elem_type;
    }
    if (type && type->sequence_type) {
        declaration->is_sequence = true;
        type = type->sequence_type->elem_type;
    }
    if (!type)
        return STATUS_OK;
    if (type->optional_type || type->sequence_type)
        note_unsupported(importer, "nested sequences and optionals");
    if (type->map_type)
        note_unsupported(importer, "maps");
    if (type->opaque_type)
        note_unsupported(importer, "opaque types");
    if (type->sparse_tensor_type)
        note_unsupported(importer, "sparse inputs and outputs");

    const Onnx__TensorType *tensor = type->tensor_type;
    if (!tensor)
        return STATUS_OK;
    REQUIRE(tensor->elem_type >= 0, "%d is not an element type", tensor->elem_type);
    if (is_unsupported_type(tensor->elem_type))
        note_unsupported_type(importer, tensor->elem_type);
    if (tensor->elem_type < TYPE_COUNT)
        declaration->type = (Type)tensor->elem_type;
    return tensor->shape ? import_shape(importer, tensor->shape, declaration) : STATUS_OK;
}
