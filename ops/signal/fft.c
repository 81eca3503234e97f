#include "ops/signal/fft.h"

#include <math.h>

#include "ops/interruption.h"
#include "ops/math/elementary.h"
#include "ops/nn/cost.h"

static inline Complex multiply(Complex a, Complex b)
{
    return (Complex){a.real * b.real - a.imaginary * b.imaginary,
                     a.real * b.imaginary + a.imaginary * b.real};
}

Complex root_of_unity(int64_t k, int64_t n)
{
    int64_t quarters = 4 * (k % n);
    double angle = M_PI_2 * (double)(quarters % n) / (double)n;
    Complex root = {exact_cos(angle), -exact_sin(angle)};
    for (int64_t turn = 0; turn < quarters / n; turn++)
        root = (Complex){root.imaginary, -root.real};
    return root;
}

/* Puts each element at the index that has its own index's bits in reverse. */
static void reverse_bits(Complex *x, int64_t n)
{
    for (int64_t i = 1, j = 0; i < n; i++) {
        int64_t bit = n / 2;
        for (; j & bit; bit /= 2)
            j ^= bit;
        j |= bit;
        if (i < j) {
            Complex held = x[i];
            x[i] = x[j];
            x[j] = held;
        }
    }
}

/* Cooley and Tukey: a transform is made from those of its even and its odd elements. */
static void transform_padded(const Call *call, const Fft *fft, Complex *x)
{
    int64_t n = fft->padded;
    reverse_bits(x, n);
    for (int64_t half = 1, root_step = n / 2; half < n && !must_stop_at(call, 0, n);
         half *= 2, root_step /= 2)
        for (Complex *block = x; block < x + n; block += 2 * half)
            for (int64_t k = 0; k < half; k++) {
                Complex even = block[k], odd = multiply(block[half + k], fft->roots[k * root_step]);
                block[k] = (Complex){even.real + odd.real, even.imaginary + odd.imaginary};
                block[half + k] = (Complex){even.real - odd.real, even.imaginary - odd.imaginary};
            }
}

/* Bluestein: since 2jk = j^2 + k^2 - (k - j)^2, a transform of any length is a convolution with
 * the chirp exp(-pi i j^2 / n), and a convolution may be padded to a power of two. */
void fft_transform(const Call *call, const Fft *fft, Complex *x)
{
    if (!fft->chirp) {
        transform_padded(call, fft, x);
        return;
    }
    for (int64_t j = 0; j < fft->padded; j++)
        x[j] = j < fft->length ? multiply(x[j], fft->chirp[j]) : (Complex){0, 0};
    transform_padded(call, fft, x);
    for (int64_t j = 0; j < fft->padded; j++)
        x[j] = conjugate(multiply(x[j], fft->chirp_spectrum[j]));
    transform_padded(call, fft, x); /* between two conjugations, this is the inverse */
    for (int64_t k = 0; k < fft->length; k++)
        x[k] = multiply(conjugate(x[k]), fft->chirp[k]);
}

static void make_chirp(const Call *call, Fft *fft)
{
    int64_t n = fft->length, square = 0;    /* j^2, modulo 2n */
    double scale = 1 / (double)fft->padded; /* that of the inverse transform */
    for (int64_t j = 0; j < n && !must_stop_at(call, j, CYCLES_SINE); j++) {
        fft->chirp[j] = root_of_unity(square, 2 * n);
        square = (square + 2 * j + 1) % (2 * n);
        fft->chirp_spectrum[j] = fft->chirp_spectrum[(fft->padded - j) % fft->padded] =
            multiply(conjugate(fft->chirp[j]), (Complex){scale, 0});
    }
    transform_padded(call, fft, fft->chirp_spectrum);
}

Status fft_create(Call *call, int64_t length, Fft *fft)
{
    bool direct = (length & (length - 1)) == 0;
    *fft = (Fft){.length = length, .padded = 1};
    while (fft->padded < (direct ? length : 2 * length - 1))
        fft->padded *= 2;

    TRY_ALLOCATE(fft->roots, pool_allocate(&call->pool, fft->padded / 2, sizeof(Complex)));
    if (!direct) {
        TRY_ALLOCATE(fft->chirp, pool_allocate(&call->pool, length, sizeof(Complex)));
        TRY_ALLOCATE(fft->chirp_spectrum, pool_allocate(&call->pool, fft->padded, sizeof(Complex)));
    }
    for (int64_t k = 0; k < fft->padded / 2 && !must_stop_at(call, k, CYCLES_SINE); k++)
        fft->roots[k] = root_of_unity(k, fft->padded);
    if (!direct)
        make_chirp(call, fft);
    return runtime_poll(call->runtime); /* a plan must not keep tables that are unfinished */
}
