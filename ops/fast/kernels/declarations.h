/* The kernels of the instruction set being compiled. kernels.h says what each does. */
#ifndef KARAT_OPS_FAST_KERNELS_DECLARATIONS_H
#define KARAT_OPS_FAST_KERNELS_DECLARATIONS_H

#include "ops/fast/kernels/vector.h"

GemmKernel KERNEL(float_gemm), KERNEL(narrow_float_gemm);
GemmKernel KERNEL(split_byte_gemm), KERNEL(narrow_split_byte_gemm);
GemmKernel KERNEL(pair_gemm), KERNEL(narrow_pair_gemm);

void KERNEL(float_winograd_input)(const TileBlock *block, const void *const *pointers,
                                  int32_t zero);
void KERNEL(pair_winograd_input)(const TileBlock *block, const void *const *pointers, int32_t zero);
void KERNEL(byte_winograd_input)(const TileBlock *block, const void *const *pointers, int32_t zero);
void KERNEL(float_winograd_output)(const TileBlock *block, const TileOutput *output);
void KERNEL(pair_winograd_output)(const TileBlock *block, const TileOutput *output);

void KERNEL(depthwise)(const DepthwiseRow *row);
void KERNEL(max_pool)(const PoolBlock *block);
void KERNEL(average_pool)(const PoolBlock *block, const float *counts, Quantizer source);
void KERNEL(blend)(float *y, const float *const *rows, const float *weights, int64_t taps,
                   int64_t length);

void KERNEL(load_patch)(float *to, const Patch *from);
void KERNEL(store_patch)(const Patch *to, const float *from);
void KERNEL(translate)(const Patch *to, const Patch *from, const uint8_t *table);
void KERNEL(interleave_three)(void *to, const char *const *rows, int64_t length, int64_t size);
void KERNEL(transpose)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                       int64_t rows, int64_t columns);
void KERNEL(transpose_bytes)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                             int64_t rows, int64_t columns);
void KERNEL(execute)(const Instruction *instruction, float *y, const float *const *x,
                     int64_t count);

void KERNEL(exponentials)(const ScoreRows *rows);
void KERNEL(divide_rows)(const Patch *rows, const float *divisors, bool spare_zero);
void KERNEL(scale_row)(float *y, const float *x, float factor, int64_t length);
void KERNEL(normalize_row)(float *y, const float *x, const RowNorm *norm);
float KERNEL(sum_row)(const float *x, int64_t length);
float KERNEL(sum_squares)(const float *x, int64_t length, float centre);
void KERNEL(sum_columns)(float *y, const Patch *x, const float *centres, float divisor);
void KERNEL(combine_integers)(Operation operation, const Patch *z, const Patch *x, const Patch *y);
void KERNEL(cast)(Type to, void *z, Type from, const void *x, int64_t length);
int64_t KERNEL(find)(const float *x, int64_t length, float value);
void KERNEL(running_sums)(float *y, const Patch *x);
Extremes KERNEL(extremes)(const float *x, int64_t length);
void KERNEL(extreme_columns)(float *y, const float *x, int64_t pitch, int64_t rows, int64_t columns,
                             bool least);

void KERNEL(dot_rows)(const Patch *y, const Patch *x, const Patch *matrix);
void KERNEL(blend_rows)(const Patch *y, const Patch *x, const Patch *matrix);

void KERNEL(unpack_strip)(float *y, int64_t pitch, const NBitsStrip *strip);
void KERNEL(row_times_strip)(float *y, const float *row, const float *block_sums,
                             const NBitsStrip *strip);

/* y = activation(x), for `count` floats. */
void KERNEL(apply_activation)(const FusedActivation *activation, float *y, const float *x,
                              int64_t count);

/* The whole epilogue; and the part after the scale and the bias. Both use the sums as scratch. */
void KERNEL(finish)(const Epilogue *epilogue, const Sums *sums);
void KERNEL(finish_scaled)(const Epilogue *epilogue, const Sums *sums);

#endif
