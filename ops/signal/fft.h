/* The fast Fourier transform, of any length n, in O(n log n).
 *
 *     y[k] = sum over j of x[j] * exp(-2 pi i j k / n) */
#ifndef KARAT_OPS_SIGNAL_FFT_H
#define KARAT_OPS_SIGNAL_FFT_H

#include "core/operator.h"

/* C's own complex product is left to the compiler's runtime, and so is its last bit. */
typedef struct {
    double real, imaginary;
} Complex;

static inline Complex conjugate(Complex z)
{
    return (Complex){z.real, -z.imaginary};
}

/* exp(-2 pi i k / n) for k >= 0 and n > 0; exact at each quarter turn. */
Complex root_of_unity(int64_t k, int64_t n);

typedef struct {
    int64_t length;
    int64_t padded; /* a power of two: the elements that fft_transform works in */
    Complex *roots;
    Complex *chirp, *chirp_spectrum; /* NULL if the length is a power of two itself */
} Fft;

/* `length` is from 1 to MAX_ELEMENTS. The tables go into the call's pool. */
Status fft_create(Call *call, int64_t length, Fft *fft);

/* Transforms the first `length` elements of `x`, which has room for `padded`. */
void fft_transform(const Call *call, const Fft *fft, Complex *x);

#endif
