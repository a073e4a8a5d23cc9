/* The CPU's limits without any driver: multiply-adds in registers, and streams through memory, on all cores.
   Build it with -O2 -march=native -ffp-contract=fast. */
#include "common.h"
#include <pthread.h>
#include <unistd.h>

#if defined __AVX512F__
#define VECTOR __attribute__((vector_size(64)))
#elif defined __AVX__
#define VECTOR __attribute__((vector_size(32)))
#else
#define VECTOR __attribute__((vector_size(16)))
#endif

/* So many chains hide the latency of a multiply-add, and still fit 16 registers. */
enum { CHAINS = 12, STEPS = 1 << 22, ARRAY_BYTES = 32 << 20, MOST_THREADS = 1024 };

typedef float VECTOR floats;
static floats *x, *y;
static size_t threads, vectors_each;
static volatile float factor = 0.5f, sink;

#define MULTIPLY_ADDS(name, type) \
    static void *name(void *unused) { \
        type VECTOR chains[CHAINS], zero = {0}, scale = zero + (type)factor; \
        for (int c = 0; c < CHAINS; c++) chains[c] = zero + (type)(factor * c); \
        for (int step = 0; step < STEPS; step++) \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * scale + scale; \
        for (int c = 0; c < CHAINS; c++) zero += chains[c]; \
        sink = zero[0]; \
        return unused; \
    }
MULTIPLY_ADDS(multiply_floats, float)
MULTIPLY_ADDS(multiply_doubles, double)

static void *read_both(void *thread) {
    size_t start = (size_t)thread * vectors_each;
    floats sums[2] = {{0}};
    for (size_t i = start; i < start + vectors_each; i++) sums[0] += x[i], sums[1] += y[i];
    sink = sums[0][0] + sums[1][0];
    return NULL;
}

static void *update_one(void *thread) {
    size_t start = (size_t)thread * vectors_each;
    for (size_t i = start; i < start + vectors_each; i++) y[i] += x[i];
    return NULL;
}

/* A limit is the best case, so this takes the least time of many. */
static double least_seconds(void *(*work)(void *)) {
    double least = 1e9;
    for (double start = now(); now() - start < 1;) {
        pthread_t all[MOST_THREADS];
        double before = now();
        for (size_t t = 1; t < threads; t++) REQUIRE(!pthread_create(&all[t], NULL, work, (void *)t), "no thread");
        work(NULL);
        for (size_t t = 1; t < threads; t++) pthread_join(all[t], NULL);
        double seconds = now() - before;
        if (seconds < least) least = seconds;
    }
    return least;
}

int main(void) {
    threads = sysconf(_SC_NPROCESSORS_ONLN);
    REQUIRE(threads <= MOST_THREADS, "more than %d CPUs", MOST_THREADS);
    vectors_each = ARRAY_BYTES / sizeof(floats) / threads;
    x = aligned_alloc(sizeof(floats), ARRAY_BYTES), y = aligned_alloc(sizeof(floats), ARRAY_BYTES);
    REQUIRE(x && y, "no memory");
    for (size_t i = 0; i < threads * vectors_each; i++) x[i] = y[i] = (floats){0} + factor;
    double operand_bytes = 2e-9 * CHAINS * STEPS * sizeof(floats) * threads;
    printf("float            %6.0f GFLOPS\n", operand_bytes / sizeof(float) / least_seconds(multiply_floats));
    printf("double           %6.0f GFLOPS\n", operand_bytes / sizeof(double) / least_seconds(multiply_doubles));
    printf("reading          %6.0f GB/s\n", 2e-9 * ARRAY_BYTES / least_seconds(read_both));
    printf("reading, writing %6.0f GB/s\n", 3e-9 * ARRAY_BYTES / least_seconds(update_one));
}
