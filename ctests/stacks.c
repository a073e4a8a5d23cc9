/* The host's threads stay on their own stacks, however small those are. */
#include "test.h"
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

enum { ITEMS = 1 << 12, SMALL_STACK = 64 << 10 };

static cl_kernel kernel;
static cl_mem cells;

static void open_native(const char *source) {
    setenv("WEFTCL_NATIVE", "always", 1);
    open_queue(0);
    static cl_uint zeros[ITEMS];
    kernel = new_kernel(source);
    cells = new_buffer(sizeof zeros, zeros);
    SET_ARG(kernel, 0, cells);
    launch(kernel, ITEMS);
    CL(clFinish(queue));
}

static char *stack;
static size_t stack_size;
static atomic_int signals_inside, signals_outside;

static void note_stack(int signal) {
    (void)signal;
    uintptr_t offset = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack;
    ++*(offset < stack_size ? &signals_inside : &signals_outside);
}

static void *interrupt(void *thread) {
    while (signals_inside + signals_outside < 500) pthread_kill(*(pthread_t *)thread, SIGUSR1), usleep(500);
    return NULL;
}

/* A conservative garbage collector scans from its signal handler's frame to the base of the thread's stack. */
TEST(a_signal_finds_a_waiting_thread_on_its_own_stack) {
    open_native("kernel void k(global uint *cells) {"
                "  for (int i = 0; i < 5000; i++) cells[get_global_id(0)] = cells[get_global_id(0)] * 3 + i; }");
    pthread_t self = pthread_self(), other;
    pthread_attr_t attributes;
    REQUIRE(!pthread_getattr_np(self, &attributes) && !pthread_attr_getstack(&attributes, (void **)&stack, &stack_size));
    pthread_attr_destroy(&attributes);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_stack, .sa_flags = SA_RESTART}, NULL);
    REQUIRE(!pthread_create(&other, NULL, interrupt, &self));
    while (signals_inside + signals_outside < 500) launch(kernel, ITEMS), CL(clFinish(queue));
    REQUIRE(!pthread_join(other, NULL));
    REQUIRE_EQUAL(signals_outside, 0);
}

/* So many values are alive at once, each in the 32 lanes of a sub-group, that the code's frame is larger than the small stack. */
static void open_with_large_frame(void) {
    enum { VALUES = 700 };
    static char source[VALUES * 80];
    char *end = source + sprintf(source, "__attribute__((intel_reqd_sub_group_size(32))) kernel void k(global uint *cells) {"
                                         "uint v0 = cells[get_global_id(0)]++, all = 0;");
    for (int i = 0; i < VALUES; i++) end += sprintf(end, "uint v%d = v%d * v%d + %d;", i + 1, i, i, i);
    for (int i = VALUES; i > 0; i--) end += sprintf(end, "all = all * v%d + v%d;", VALUES, i);
    sprintf(end, "if (sub_group_any(all == 0x12345678)) cells[get_global_id(0)] = 0; }");
    open_native(source);
}

static void count_launches(void) {
    for (int launches = 2; launches < 20; launches++) {
        launch(kernel, ITEMS);
        REQUIRE_EQUAL(read_cell(cells), launches);
    }
}

static void *count_on_thread(void *unused) { return count_launches(), unused; }

TEST(a_thread_with_a_small_stack_leaves_a_large_frame_to_the_workers) {
    open_with_large_frame();
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK < PTHREAD_STACK_MIN ? PTHREAD_STACK_MIN : SMALL_STACK);
    REQUIRE(!pthread_create(&thread, &small, count_on_thread, NULL) && !pthread_join(thread, NULL));
}

TEST(a_coroutine_leaves_native_code_to_the_workers) {
    open_with_large_frame();
    /* What lies below the coroutine's stack shows whether it was overrun. */
    static char memory[(4 << 20) + SMALL_STACK];
    static ucontext_t caller, coroutine;
    REQUIRE(!getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = memory + (4 << 20), .ss_size = SMALL_STACK};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, count_launches, 0);
    REQUIRE(!swapcontext(&caller, &coroutine));
    for (int i = 0; i < 4 << 20; i++) REQUIRE_EQUAL(memory[i], 0);
}
