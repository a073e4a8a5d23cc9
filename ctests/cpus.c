/* Counts CPUs under a stand-in for a kernel that is built for 4,096. */
#include "test.h"
#include <errno.h>
#include <sched.h>

enum { KERNEL_CPUS = 4096, ONLY_CPU = 3000 };

/* The driver's calls come here, and not to the C library. */
int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask) {
    (void)thread;
    if (size < CPU_ALLOC_SIZE(KERNEL_CPUS)) return errno = EINVAL, -1;
    CPU_ZERO_S(size, mask);
    CPU_SET_S(ONLY_CPU, size, mask);
    return 0;
}

TEST(a_process_that_is_bound_to_a_high_cpu_has_one) {
    unsetenv("WEFTCL_THREADS");
    open_queue(0);
    REQUIRE_EQUAL(QUERY(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    require_working_context();
}
