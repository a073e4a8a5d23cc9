/* Concurrency, priorities, sub-devices and the footprint of the scheduler. Native kernels show who runs when.
 */
#include "test.h"
#include <CL/cl_ext.h>
#include <pthread.h>

static atomic_int running, most_running, finished, is_open;
static int finish_order[3];

static void call(cl_command_queue on, void (*function)(void *), int argument) {
    CL(clEnqueueNativeKernel(on, function, &argument, sizeof argument, 0, NULL, NULL, 0, NULL, NULL));
}

static void stay_until_open(void *unused) {
    (void)unused;
    int now = ++running, most = most_running;
    while (now > most && !atomic_compare_exchange_weak(&most_running, &most, now)) {}
    AWAIT(is_open);
    running--;
}

static void note_turn(void *name) { finish_order[finished++] = *(int *)name; }

TEST(independent_commands_run_at_once) {
    setenv("WEFTCL_THREADS", "3", 1);
    open_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    call(queue, stay_until_open, 0);
    call(queue, stay_until_open, 0);
    AWAIT(running == 2);
    REQUIRE_EQUAL(read_cell(new_cell(8)), 8);
    is_open = 1;
    CL(clFinish(queue));
}

TEST(priority_decides_among_ready_commands) {
    setenv("WEFTCL_THREADS", "1", 1);
    open_queue(0);
    call(queue, stay_until_open, 0);
    AWAIT(running);
    int priorities[] = {CL_QUEUE_PRIORITY_LOW_KHR, CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR};
    cl_command_queue queues[3];
    for (int i = 0; i < 3; i++) {
        cl_queue_properties properties[] = {CL_QUEUE_PRIORITY_KHR, priorities[i], 0};
        queues[i] = CREATE(clCreateCommandQueueWithProperties, context, device, properties);
        call(queues[i], note_turn, i);
    }
    is_open = 1;
    CL(clFinish(queues[0]));
    REQUIRE(finished == 3 && finish_order[0] == 1 && finish_order[1] == 2 && finish_order[2] == 0);
}

TEST(a_sub_device_keeps_to_its_share) {
    cl_device_id halves[2];
    open_halves(halves);
    REQUIRE_EQUAL(QUERY(cl_uint, clGetDeviceInfo, halves[1], CL_DEVICE_MAX_COMPUTE_UNITS), 2);
    device = halves[1];
    cl_command_queue crowded = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (int i = 0; i < 6; i++) call(crowded, stay_until_open, 0);
    AWAIT(running == 2);
    /* Idle workers pass over the waiting commands to run the other half's. */
    for (int i = 0; i < 3; i++) call(queue, note_turn, i);
    CL(clFinish(queue));
    is_open = 1;
    CL(clFinish(crowded));
    REQUIRE_EQUAL(most_running, 2);
}

TEST(partitions_are_checked) {
    cl_device_id halves[2], parts[2];
    cl_uint count;
    open_halves(halves);
    cl_device_partition_property fits[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0};
    cl_device_partition_property too_many[] = {CL_DEVICE_PARTITION_BY_COUNTS, 2, 1, 0, 0};
    REQUIRE_EQUAL(clCreateSubDevices(device, too_many, 2, parts, NULL), CL_INVALID_DEVICE_PARTITION_COUNT);
    cl_device_partition_property whole[] = {CL_DEVICE_PARTITION_EQUALLY, 2, 0};
    REQUIRE_EQUAL(clCreateSubDevices(device, whole, 2, parts, NULL), CL_DEVICE_PARTITION_FAILED);
    REQUIRE_EQUAL(clCreateSubDevices(device, fits, 1, parts, NULL), CL_INVALID_VALUE);
    CL(clCreateSubDevices(device, fits, 2, parts, &count));
    REQUIRE(count == 2 && QUERY(cl_device_id, clGetDeviceInfo, parts[1], CL_DEVICE_PARENT_DEVICE) == device);
}

TEST(a_long_kernel_does_not_starve_a_copy) {
    setenv("WEFTCL_THREADS", "1", 1);
    open_queue(0);
    cl_kernel kernel =
        new_kernel("kernel void k(global uint *v) { if (get_global_id(0) == v[0]) v[1] = 1; }");
    cl_mem buffer = new_buffer(8, NULL);
    SET_ARG(kernel, 0, buffer);
    size_t hours = (size_t)1 << 46;
    cl_event event;
    CL(clEnqueueNDRangeKernel(new_queue(0), kernel, 1, NULL, &hours, NULL, 0, NULL, &event));
    AWAIT(status_of(event) == CL_RUNNING);
    REQUIRE_EQUAL(read_cell(new_cell(6)), 6);
    REQUIRE_EQUAL(status_of(event), CL_RUNNING);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static cl_mem shared_cell;

static void read_under_a_lock(void *unused) {
    (void)unused;
    AWAIT(is_open);
    pthread_mutex_lock(&turn);
    finished += read_cell(shared_cell);
    pthread_mutex_unlock(&turn);
}

static void wait_for_a_native_kernel(void *depth) {
    cl_command_queue own = new_queue(0);
    if (*(int *)depth) call(own, wait_for_a_native_kernel, *(int *)depth - 1);
    CL(clFinish(own));
    finished++;
}

/* Gives the queue of the native kernels. */
static cl_command_queue make_blocking_calls_on_every_thread(void) {
    cl_device_id halves[2];
    open_halves(halves);
    shared_cell = new_cell(1);
    cl_command_queue callers = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (int i = 0; i < 100; i++) call(callers, read_under_a_lock, 0);
    is_open = 1;
    CL(clFinish(callers));
    for (int i = 0; i < 4; i++) call(callers, wait_for_a_native_kernel, 9);
    CL(clFinish(callers));
    REQUIRE_EQUAL(finished, 140);
    return callers;
}

TEST(native_kernels_may_make_blocking_calls_while_shuffled) {
    setenv("WEFTCL_SHUFFLE", "3", 1);
    make_blocking_calls_on_every_thread();
}

TEST(native_kernels_may_make_blocking_calls_on_every_thread) {
    cl_command_queue callers = make_blocking_calls_on_every_thread();
    /* The device is no wider afterwards. */
    is_open = 0;
    for (int i = 0; i < 4; i++) call(callers, stay_until_open, 0);
    AWAIT(running == 2);
    usleep(20000);
    is_open = 1;
    CL(clFinish(callers));
    REQUIRE_EQUAL(most_running, 2);
}

#ifdef __linux__
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>

static int running_threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], state = 0;
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = task->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1) count += state == 'R';
        if (file) fclose(file);
    }
    closedir(tasks);
    return count;
}

LINUX_TEST(idle_workers_go_to_sleep) {
    open_queue(0);
    call(queue, note_turn, 0);
    CL(clFinish(queue));
    AWAIT(running_threads() == 1);
}

static size_t heap_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

LINUX_TEST(finished_commands_leave_no_memory_behind) {
    open_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem cell = new_cell(0);
    /* The queue never drains, and is never finished. */
    set_cell(queue, cell, 0, new_gate());
    size_t start = heap_in_use();
    for (int i = 0; i < 300000; i++) {
        cl_event done = set_cell(queue, cell, i, NULL);
        CL(clWaitForEvents(1, &done));
        CL(clReleaseEvent(done));
        CL(clReleaseEvent(new_gate()));
    }
    REQUIRE(heap_in_use() < start + (1 << 20));
}

static cpu_set_t workers_cpus;

static void note_cpus(void *unused) {
    (void)unused;
    REQUIRE(!sched_getaffinity(0, sizeof workers_cpus, &workers_cpus));
}

static void *use_the_device_while_pinned(void *cpu) {
    CPU_ZERO((cpu_set_t *)cpu);
    CPU_SET(sched_getcpu(), (cpu_set_t *)cpu);
    REQUIRE(!sched_setaffinity(0, sizeof(cpu_set_t), cpu));
    open_queue(0);
    call(queue, note_cpus, 0);
    CL(clFinish(queue));
    return NULL;
}

static void require_workers_on_all_cpus(int pins_another_thread) {
    cpu_set_t all, one;
    REQUIRE(!sched_getaffinity(0, sizeof all, &all));
    pthread_t thread;
    if (pins_another_thread) {
        REQUIRE(!pthread_create(&thread, NULL, use_the_device_while_pinned, &one) &&
                !pthread_join(thread, NULL));
    } else {
        open_device();
        use_the_device_while_pinned(&one);
    }
    REQUIRE(CPU_EQUAL(&workers_cpus, &all));
}

LINUX_TEST(a_thread_that_pins_itself_later_does_not_confine_the_workers) { require_workers_on_all_cpus(0); }

LINUX_TEST(a_pinned_thread_may_be_the_first_to_call) { require_workers_on_all_cpus(1); }

LINUX_TEST(openmp_may_pin_the_only_thread) {
    cpu_set_t all, one;
    REQUIRE(!sched_getaffinity(0, sizeof all, &all));
    setenv("OMP_PLACES", "threads", 1);
    REQUIRE(dlopen("libgomp.so.1", RTLD_NOW));
    REQUIRE(!sched_getaffinity(0, sizeof one, &one) && CPU_COUNT(&one) == 1);
    use_the_device_while_pinned(&one);
    REQUIRE(CPU_EQUAL(&workers_cpus, &all));
}

LINUX_TEST(a_pinned_process_stays_pinned) {
    cpu_set_t one;
    use_the_device_while_pinned(&one);
    REQUIRE(CPU_EQUAL(&workers_cpus, &one));
    REQUIRE_EQUAL(QUERY(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
}
#endif
