/* Whether the runtime scales: the CPU time per command as more of them are pending, the memory left by
 * ten million finished commands, and the CPU time of an idle driver. */
#include "../examples/common.h"
#include <sys/resource.h>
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

/* Each size runs as many commands in all. */
static void time_pending(const char *name, cl_command_queue queue) {
    for (int pending = 10 * 1000; pending <= 1000 * 1000; pending *= 10) {
        double total = ROUNDS * 1e6;
        struct usage start = usage_now();
        for (int done = 0; done < total; done += pending) run_pending(queue, pending);
        struct usage used = usage_since(start);
        printf("%-12s %7d pending: %5.0f ns user, %4.0f ns system, %.3f page faults per command\n", name,
               pending, used.user_ns / total, used.system_ns / total, used.page_faults / total);
    }
}

int main(void) {
    open_device();
    kernel = new_kernel("kernel void count(global int *total) { atomic_inc(total); }");
    cl_mem total = new_buffer(sizeof(cl_int), NULL);
    SET_ARG(kernel, 0, total);
    cl_command_queue in_order = new_queue(0),
                     out_of_order = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);

    for (int done = 0; done < FINISHED; done += BATCH) {
        run_pending(done / BATCH % 2 ? in_order : out_of_order, BATCH);
        if (done + BATCH == FINISHED / 100 || done + BATCH == FINISHED)
            printf("%8d finished: %.1f MiB resident\n", done + BATCH, resident_mib());
    }
    time_pending("in order", in_order);
    time_pending("out of order", out_of_order);

    usleep(100 * 1000);
    struct usage start = usage_now();
    sleep(1);
    struct usage idle = usage_since(start);
    printf("idle: %.3f ms of CPU in a second\n", (idle.user_ns + idle.system_ns) / 1e6);
}
