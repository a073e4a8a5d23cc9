/* Whether the runtime scales: the time per command as more of them are pending, the memory left by
 * ten million finished commands, and the CPU time of an idle driver. */
#include "../examples/common.h"
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 3, BATCH = 1000, FINISHED = 10 * 1000 * 1000 };

static cl_kernel kernel;

/* Of all threads so far. */
struct usage {
    double user_ns, system_ns, page_faults;
};

static struct usage usage_since(struct usage start) {
    struct rusage now;
    getrusage(RUSAGE_SELF, &now);
    return (struct usage){now.ru_utime.tv_sec * 1e9 + now.ru_utime.tv_usec * 1e3 - start.user_ns,
                          now.ru_stime.tv_sec * 1e9 + now.ru_stime.tv_usec * 1e3 - start.system_ns,
                          now.ru_minflt - start.page_faults};
}

static struct usage usage_now(void) { return usage_since((struct usage){0}); }

static double resident_mib(void) {
    long size, resident;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%ld %ld", &size, &resident) == 2);
    fclose(file);
    return resident * (double)getpagesize() / (1 << 20);
}

/* No command starts before all have been enqueued. */
static void run_pending(cl_command_queue queue, int count) {
    size_t one = 1;
    cl_event gate = CREATE(clCreateUserEvent, context);
    CL(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    for (int i = 0; i < count; i++)
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    CL(clReleaseEvent(gate));
}

static void prepare(void) {
    open_device();
    kernel = new_kernel("kernel void count(global int *total) { atomic_inc(total); }");
    cl_mem total = new_buffer(sizeof(cl_int), NULL);
    SET_ARG(kernel, 0, total);
}

/* Each run has a process of its own, or the smaller ones would find their memory already mapped. */
static void time_pending(cl_command_queue_properties flags, int pending) {
    fflush(stdout);
    if (fork() == 0) {
        prepare();
        cl_command_queue queue = new_queue(flags);
        run_pending(queue, 1);
        struct usage start = usage_now();
        double began = milliseconds();
        run_pending(queue, pending);
        double elapsed_ns = (milliseconds() - began) * 1e6;
        struct usage used = usage_since(start);
        printf("%-12s %7d pending: %5.0f ns elapsed, %5.0f ns of CPU, %.3f page faults per command\n",
               flags ? "out of order" : "in order", pending, elapsed_ns / pending,
               (used.user_ns + used.system_ns) / pending, used.page_faults / pending);
        exit(0);
    }
    int status;
    REQUIRE(wait(&status) > 0 && status == 0);
}

int main(void) {
    for (int round = 0; round < 2 * ROUNDS; round++) {
        cl_command_queue_properties flags = round < ROUNDS ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        time_pending(flags, 100 * 1000);
        time_pending(flags, 1000 * 1000);
    }

    prepare();
    cl_command_queue in_order = new_queue(0),
                     out_of_order = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);

    for (int done = 0; done < FINISHED; done += BATCH) {
        run_pending(done / BATCH % 2 ? in_order : out_of_order, BATCH);
        if (done + BATCH == FINISHED / 100 || done + BATCH == FINISHED)
            printf("%8d finished: %.1f MiB resident\n", done + BATCH, resident_mib());
    }

    usleep(100 * 1000);
    struct usage start = usage_now();
    sleep(1);
    struct usage idle = usage_since(start);
    printf("idle: %.3f ms of CPU in a second\n", (idle.user_ns + idle.system_ns) / 1e6);
}
