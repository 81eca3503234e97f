/* A file is a signature, the length of a header, the header and the elements. The header is a
 * Python literal, which NumPy and bundles punctuate differently:
 *
 *     {'descr': '|u1', 'fortran_order': False, 'shape': (2, 3), }
 *     {'descr': '<u1', 'fortran_order': False, 'shape': (2, 3, )}
 */
#include "api/golden/npy.h"

#include <stdio.h>

static size_t print_header(char *text, size_t room, const Tensor *tensor, bool of_bundle)
{
    enum { LENGTH_AT = 8, PREAMBLE = 10, ALIGNMENT = 64 };
    Type type = tensor->type;
    int rank = tensor->shape.rank;
    int kind = type == TYPE_BOOL             ? 'b'
               : type_is_float(type)         ? 'f'
               : type_in(type, TYPES_SIGNED) ? 'i'
                                             : 'u';
    int order = type_size(type) == 1 && !of_bundle ? '|' : '<';
    int end = snprintf(text, room,
                       "\x93NUMPY\1%c..{'descr': '%c%c%zu', 'fortran_order': False, "
                       "'shape': (",
                       0, order, kind, type_size(type));
    const char *last = of_bundle ? ", " : rank == 1 ? "," : "";
    for (int axis = 0; axis < rank; axis++)
        end += snprintf(text + end, room - end, "%lld%s", (long long)tensor->shape.dims[axis],
                        axis < rank - 1 ? ", " : last);
    end += snprintf(text + end, room - end, "%s", of_bundle ? ")}" : "), }");
    end += snprintf(text + end, room - end, "%*s\n", ALIGNMENT - 1 - end % ALIGNMENT, "");
    text[LENGTH_AT] = (char)((end - PREAMBLE) & 0xFF);
    text[LENGTH_AT + 1] = (char)((end - PREAMBLE) >> 8);
    return (size_t)end;
}

Status npy_encode(const Tensor *tensor, unsigned flags, NpyFile *file)
{
    if (!type_in(tensor->type, TYPES_TENSOR))
        return fail(STATUS_BAD_INPUT, "an .npy file cannot hold a sequence or an empty optional");
    if (type_in(tensor->type, TYPES_SMALL_FLOAT | TYPE_BIT(TYPE_BFLOAT16))) /* NumPy lacks them */
        TRY(tensor_convert(tensor, TYPE_FLOAT32, &file->elements));
    else
        file->elements = tensor_share(tensor);
    file->header_size = print_header(file->header, sizeof file->header, &file->elements,
                                     flags & KARAT_NPY_OF_BUNDLE);
    return STATUS_OK;
}

karat_status karat_tensor_write_npy(const karat_tensor *tensor, unsigned flags, karat_writer *write,
                                    void *user)
{
    NpyFile file;
    API_TRY(npy_encode(&tensor->tensor, flags, &file));
    size_t size = tensor_bytes(&file.elements);
    bool stopped = write(user, file.header, file.header_size) != 0 ||
                   (size > 0 && write(user, file.elements.data, size) != 0);
    tensor_release(&file.elements);
    return stopped ? api_fail(KARAT_IO_ERROR, "the .npy file could not be written") : KARAT_OK;
}
