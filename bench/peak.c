/* Prints the float32 GFLOP/s that THREADS threads reach on multiply-adds alone. It is built for
 * this CPU, with contraction on. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

/* CHAINS independent sums hide the latency of a multiply-add, and still fit in registers. */
#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 8, CHAINS = 12 };
#endif
enum { TURNS = 5000000, TRIALS = 15 };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

static void multiply_add(void)
{
    volatile float opaque = 0.5F; /* so that the compiler cannot work out or drop the loop */
    Vector factor = (Vector){0} + opaque;
    Vector sums[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = factor * opaque * (float)chain;
    for (int turn = 0; turn < TURNS; turn++) {
#pragma GCC unroll 24
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] = sums[chain] * factor + factor;
    }
    for (int chain = 0; chain < CHAINS; chain++)
        for (int lane = 0; lane < LANES; lane++)
            opaque += sums[chain][lane];
}

int main(int argc, char **argv)
{
    int threads = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (threads < 1) {
        fputs("usage: peak THREADS\n", stderr);
        return 2;
    }
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        multiply_add();
        double rate = 2.0 * LANES * CHAINS * TURNS * threads / (omp_get_wtime() - start);
        best = rate > best ? rate : best;
    }
    printf("%.1f\n", best / 1e9);
    return 0;
}
