/* Mistakes with unified memory, and their repaired twins. The kernels take their pointers in a struct, as
 * SYCL's do. */
#include "twins.h"
#include "unified.h"

#define CAPTURE "typedef struct { ulong data; } Capture;"

static cl_kernel capturing(void *data, const char *source) {
    cl_kernel kernel = new_kernel(source);
    SET_ARG(kernel, 0, data);
    return kernel;
}

static cl_kernel producer(void *data) {
    return capturing(data, CAPTURE
                     "kernel void produce(Capture c) { ((global int *)c.data)[get_global_id(0)] = 1; }");
}

MISTAKE(copy_that_does_not_wait, "order:", "bytes 0..256 of unified allocation 1 (256 bytes)",
        "#1 (kernel produce, queue 1) writes", "#2 (copy memory, queue 1) reads") {
    static cl_int host[64];
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    void *data = new_shared(sizeof host);
    cl_event written = run(queue, producer(data), 0, 64, NULL);
    CL(USM(EnqueueMemcpy)(queue, CL_TRUE, host, data, sizeof host, repaired, repaired ? &written : NULL,
                          NULL));
    CL(clFinish(queue));
}

MISTAKE(only_a_blocking_free_orders_commands, "order:", "unified allocation 1", "ask for the event of #1") {
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    void *data = new_shared(256), *other = new_shared(4);
    launch(producer(data), 64);
    CL((repaired ? USM(MemBlockingFree) : USM(MemFree))(context, other));
    CL(USM(EnqueueMemFill)(queue, data, "", 1, 256, 0, NULL, NULL));
    CL(clFinish(queue));
}

MISTAKE(write_past_the_end, "memory: kernel produce", "work-item [60] writes 4 bytes",
        "at offset 240 of an allocation of 240 bytes") {
    queue = new_queue(0);
    launch(producer(new_shared(240)), repaired ? 60 : 61);
    REQUIRE_EQUAL(clFinish(queue), repaired ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
}

MISTAKE(write_after_a_free, "memory: kernel produce", "outside the memory that it may use") {
    queue = new_queue(0);
    void *data = new_shared(256);
    cl_event gate = new_gate();
    run(queue, producer(data), 0, 64, gate);
    if (!repaired) CL(USM(MemFree)(context, data));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(clFinish(queue), repaired ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
}
