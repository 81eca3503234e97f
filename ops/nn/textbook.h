/* The functions with which conv.c, deform_conv.c and attention.c begin: each operator as a textbook
 * prints it, for one image or one head. The operators run more general code, and
 * tests/unit/test_textbook.c holds the two to the same bits. */
#ifndef KARAT_OPS_NN_TEXTBOOK_H
#define KARAT_OPS_NN_TEXTBOOK_H

#include <stdint.h>

/* The sizes of a convolution of one image:
 *
 *     x   (in_channels, height, width)
 *     w   (out_channels, in_channels, rows, columns)
 *     y   (out_channels, out_height, out_width) */
typedef struct {
    int64_t in_channels, height, width;
    int64_t rows, columns;
    int64_t out_channels, out_height, out_width;
    int64_t stride, dilation, pad;
} Conv2d;

void conv_2d(Conv2d s, const double *x, const double *w, const double *bias, double *y);

void deform_conv_2d(Conv2d s, const double *x, const double *w, const double *bias,
                    const double *offset, const double *mask, double *y);

void attention_head(const double *q, const double *k, const double *v, int64_t tokens, int64_t size,
                    double *weights, double *y);

#endif
