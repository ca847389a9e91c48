/* Prints one core's float32 multiply-adds per second. Built for the instruction set under test. */
#include <stdio.h>
#include <time.h>

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

enum {
    CHAINS = 12,
    STEPS = 20000000
};

int main(void)
{
    static volatile float unknown;
    const vector factor = unknown - (vector){0};
    vector sums[CHAINS];
    double best = 1e9;
    for (int run = 0; run < 5; run++) {
        for (int i = 0; i < CHAINS; i++)
            sums[i] = factor + (float)i;
        const clock_t start = clock();
        for (int step = 0; step < STEPS; step++)
            for (int i = 0; i < CHAINS; i++)
                sums[i] = sums[i] * factor + factor;
        for (int i = 0; i < CHAINS * VECTOR_BYTES / 4; i++)
            unknown += sums[i % CHAINS][i / CHAINS];
        const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        best = seconds < best ? seconds : best;
    }
    printf("%g\n", (double)STEPS * CHAINS * VECTOR_BYTES / 4 / best);
    return 0;
}
