/* A program in Microsoft's dialect, with no C library. It ends with 42 if karat.dll works. */
#include <karat.h>

#if !defined(_MSC_VER) || defined(__GNUC__)
#error "this is not Microsoft's dialect"
#endif

#ifdef __cplusplus
extern "C" {
#endif

int _fltused;

int start(void)
{
    int64_t dims[2] = {2, 3};
    karat_tensor *tensor;
    double value;
    if (karat_tensor_create(KARAT_INT32, 2, dims, &tensor) != KARAT_OK)
        return 1;
    ((int32_t *)karat_tensor_data(tensor))[5] = 42;
    karat_tensor_read(tensor, 5, 1, &value);
    return (int)value;
}

#ifdef __cplusplus
}
#endif
