/* Command buffers, through weftcl.h and in the old form. */
#include "test.h"
#include <weftcl.h>

enum { INVALID_COMMAND_BUFFER = -1138, INVALID_SYNC_POINTS = -1139 };

static const size_t one = 1;
static const cl_ulong mutable[] = {WEFTCL_COMMAND_BUFFER_FLAGS,
                                   WEFTCL_COMMAND_BUFFER_MUTABLE | WEFTCL_COMMAND_BUFFER_SIMULTANEOUS_USE, 0};
static weftcl_command_buffer_functions api;
static cl_kernel append;
static cl_mem number;

static void prepare(void) {
    CL(weftcl_load_command_buffers(platform, &api));
    append =
        new_kernel("kernel void append(global int *number, int digit) { *number = *number * 10 + digit; }");
    number = new_cell(0);
    SET_ARG(append, 0, number);
}

/* `after` and `handle` may be NULL. */
static weftcl_sync_point record_digit(weftcl_command_buffer buffer, cl_command_queue on, cl_int digit,
                                      const weftcl_sync_point *after, weftcl_mutable_command *handle) {
    weftcl_sync_point point;
    SET_ARG(append, 1, digit);
    CL(api.nd_range_kernel(buffer, on, NULL, append, 1, NULL, &one, NULL, !!after, after, &point, handle));
    return point;
}

static cl_int change_digit(weftcl_command_buffer buffer, weftcl_mutable_command command, cl_int digit) {
    weftcl_dispatch_value argument = {1, sizeof digit, &digit};
    weftcl_dispatch_config config = {command, .num_args = 1, .arg_list = &argument};
    return api.update(buffer, 1, &(cl_uint){WEFTCL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG},
                      &(const void *){&config});
}

static cl_int replay(weftcl_command_buffer buffer) {
    cl_event done;
    CL(api.enqueue(0, NULL, buffer, 0, NULL, &done));
    CL(clWaitForEvents(1, &done));
    return read_cell(number);
}

static cl_uint state_of(weftcl_command_buffer buffer) {
    return QUERY(cl_uint, api.get_info, buffer, WEFTCL_COMMAND_BUFFER_STATE);
}

TEST(an_update_changes_one_command_of_many_whatever_its_new_size) {
    enum { COMMANDS = 200, LARGE = 1 << 20 };
    open_queue(0);
    prepare();
    cl_kernel count = new_kernel("kernel void count(global int *number) { atomic_inc(number); }");
    SET_ARG(count, 0, number);
    weftcl_command_buffer buffer = CREATE(api.create, 1, &queue, mutable);
    weftcl_mutable_command commands[COMMANDS];
    for (int i = 0; i < COMMANDS; i++)
        CL(api.nd_range_kernel(buffer, NULL, NULL, count, 1, NULL, &one, NULL, 0, NULL, NULL, &commands[i]));
    CL(api.finalize(buffer));
    cl_int total = 0, each_time = COMMANDS;
    const size_t sizes[] = {5, LARGE, 0, 2};
    for (int i = 0; i < 4; i++) {
        weftcl_dispatch_config config = {commands[i * 65], .global_work_size = &sizes[i]};
        CL(api.update(buffer, 1, &(cl_uint){WEFTCL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG},
                      &(const void *){&config}));
        each_time += (cl_int)sizes[i] - 1;
        total += each_time;
        REQUIRE_EQUAL(replay(buffer), total);
    }
}

TEST(arguments_are_captured_and_outlive_a_release) {
    open_queue(0);
    prepare();
    weftcl_command_buffer buffer = CREATE(api.create, 1, &queue, NULL);
    for (cl_int digit = 1; digit <= 3; digit++) record_digit(buffer, NULL, digit, NULL, NULL);
    REQUIRE_EQUAL(api.enqueue(0, NULL, buffer, 0, NULL, NULL), CL_INVALID_OPERATION);
    REQUIRE_EQUAL(api.barrier(buffer, NULL, NULL, 1, &(weftcl_sync_point){77}, NULL, NULL),
                  INVALID_SYNC_POINTS);
    CL(api.finalize(buffer));
    REQUIRE_EQUAL(replay(buffer), 123);

    cl_event gate = new_gate();
    CL(api.enqueue(0, NULL, buffer, 1, &gate, NULL));
    CL(api.release(buffer));
    CL(clReleaseKernel(append));
    REQUIRE_EQUAL(api.finalize(buffer), INVALID_COMMAND_BUFFER);
    REQUIRE_EQUAL(api.finalize(NULL), INVALID_COMMAND_BUFFER);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(read_cell(number), 123123);
}

TEST(a_submission_keeps_the_arguments_it_was_enqueued_with) {
    open_queue(0);
    prepare();
    weftcl_command_buffer buffer = CREATE(api.create, 1, &queue, mutable);
    weftcl_mutable_command command;
    CL(api.nd_range_kernel(buffer, NULL, NULL, append, 1, NULL, &one, NULL, 0, NULL, NULL, &command));
    CL(api.finalize(buffer));
    REQUIRE_EQUAL(state_of(buffer), WEFTCL_COMMAND_BUFFER_STATE_FINALIZED);
    CL(change_digit(buffer, command, 4));
    REQUIRE_EQUAL(state_of(buffer), WEFTCL_COMMAND_BUFFER_STATE_EXECUTABLE);

    cl_event gate = new_gate();
    CL(api.enqueue(0, NULL, buffer, 1, &gate, NULL));
    CL(change_digit(buffer, command, 5));
    CL(api.enqueue(0, NULL, buffer, 0, NULL, NULL));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(read_cell(number), 45);
}

TEST(a_failed_wait_list_stops_all_of_a_submission) {
    open_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    prepare();
    weftcl_command_buffer buffer = CREATE(api.create, 1, &queue, NULL);
    cl_mem other = new_cell(0);
    record_digit(buffer, NULL, 1, NULL, NULL);
    CL(api.fill_buffer(buffer, NULL, NULL, other, &(cl_int){9}, 4, 0, 4, 0, NULL, NULL, NULL));
    CL(api.barrier(buffer, NULL, NULL, 0, NULL, NULL, NULL));
    record_digit(buffer, NULL, 2, NULL, NULL);
    CL(api.finalize(buffer));
    cl_event gate = new_gate(), done;
    CL(api.enqueue(0, NULL, buffer, 1, &gate, &done));
    CL(clSetUserEventStatus(gate, -1));
    REQUIRE_EQUAL(clWaitForEvents(1, &done), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    REQUIRE(read_cell(number) == 0 && read_cell(other) == 0);
    REQUIRE(replay(buffer) == 12 && read_cell(other) == 9);
}

TEST(sync_points_cross_devices_and_survive_remapping) {
    enum { NUM_SYNC_DEVICES = 0x12AB, SYNC_DEVICES = 0x12AC, COMMAND_QUEUE = 0x12A0 };
    cl_device_id halves[2];
    open_halves(halves);
    prepare();
    REQUIRE_EQUAL(QUERY(cl_uint, clGetDeviceInfo, device, NUM_SYNC_DEVICES), 1);
    REQUIRE(QUERY(cl_device_id, clGetDeviceInfo, device, SYNC_DEVICES) ==
            QUERY(cl_device_id, clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE));
    device = halves[1];
    cl_command_queue queues[] = {queue, new_queue(0)}, swapped[] = {queues[1], queues[0]};
    weftcl_command_buffer buffer = CREATE(api.create, 2, queues, mutable);
    weftcl_mutable_command command, moved;
    weftcl_sync_point point = record_digit(buffer, queues[1], 1, NULL, NULL);
    point = record_digit(buffer, queues[0], 2, &point, &command);
    record_digit(buffer, queues[1], 3, &point, NULL);
    REQUIRE_EQUAL(api.barrier(buffer, NULL, NULL, 0, NULL, NULL, NULL), CL_INVALID_COMMAND_QUEUE);
    CL(api.finalize(buffer));
    REQUIRE_EQUAL(api.enqueue(2, swapped, buffer, 0, NULL, NULL), CL_INVALID_DEVICE);

    weftcl_command_buffer copy = CREATE(api.remap, buffer, CL_FALSE, 2, swapped, 1, &command, &moved);
    REQUIRE(QUERY(cl_command_queue, api.get_mutable_info, moved, COMMAND_QUEUE) == queues[1]);
    CL(change_digit(copy, moved, 7));
    REQUIRE_EQUAL(replay(copy), 173);
    REFUSED(CL_INVALID_VALUE, api.remap, buffer, CL_FALSE, 1, queues, 0, NULL, NULL);
    REQUIRE_EQUAL(replay(CREATE(api.remap, buffer, CL_TRUE, 1, queues, 0, NULL, NULL)), 173123);
}

static atomic_int is_occupied, may_leave;

static void occupy(void *unused) {
    (void)unused;
    is_occupied = 1;
    AWAIT(may_leave);
}

TEST(a_submission_runs_only_when_a_thread_takes_it) {
    setenv("WEFTCL_THREADS", "1", 1);
    open_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    prepare();
    weftcl_command_buffer buffer = CREATE(api.create, 1, &queue, NULL),
                          empty = CREATE(api.create, 1, &queue, NULL);
    CL(api.barrier(buffer, NULL, NULL, 0, NULL, NULL, NULL));
    for (int i = 0; i < 2; i++) record_digit(buffer, NULL, 1, NULL, NULL);
    CL(api.finalize(buffer));
    CL(api.finalize(empty));
    CL(clEnqueueNativeKernel(queue, occupy, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    AWAIT(is_occupied);
    cl_event done[2];
    CL(api.enqueue(0, NULL, buffer, 0, NULL, &done[0]));
    CL(api.enqueue(0, NULL, empty, 0, NULL, &done[1]));
    REQUIRE_EQUAL(status_of(done[0]), CL_SUBMITTED);
    cl_ulong freed;
    CL(clGetHostTimer(device, &freed));
    may_leave = 1;
    CL(clWaitForEvents(2, done));
    REQUIRE(time_of(done[0], CL_PROFILING_COMMAND_START) >= freed);
    REQUIRE(time_of(done[1], CL_PROFILING_COMMAND_START) >= time_of(done[1], CL_PROFILING_COMMAND_SUBMIT));
}

TEST(the_event_of_several_queues_names_none) {
    open_queue(0);
    prepare();
    cl_command_queue queues[] = {queue, new_queue(0)};
    for (cl_uint count = 1; count <= 2; count++) {
        weftcl_command_buffer buffer = CREATE(api.create, count, queues, NULL);
        cl_event done;
        CL(api.finalize(buffer));
        CL(api.enqueue(0, NULL, buffer, 0, NULL, &done));
        REQUIRE(QUERY(cl_command_queue, clGetEventInfo, done, CL_EVENT_COMMAND_QUEUE) ==
                (count == 1 ? queue : NULL));
        REQUIRE_EQUAL(clSetUserEventStatus(done, CL_COMPLETE), CL_INVALID_EVENT);
    }
}

static void *function(const char *name) { return clGetExtensionFunctionAddressForPlatform(platform, name); }

static cl_version reported_version(void) {
    static cl_name_version list[256];
    open_device();
    CL(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof list, list, NULL));
    cl_name_version *entry = list;
    while (entry->version && strcmp(entry->name, "cl_khr_command_buffer")) entry++;
    return entry->version;
}

TEST(the_version_is_the_final_one) { REQUIRE_EQUAL(reported_version(), CL_MAKE_VERSION(1, 0, 0)); }

TEST(the_last_provisional_version_can_be_asked_for) {
    setenv("WEFTCL_COMMAND_BUFFER_ABI", "0.9.8", 1);
    REQUIRE_EQUAL(reported_version(), CL_MAKE_VERSION(0, 9, 8));
    REQUIRE(function("clUpdateMutableCommandsKHR"));
}

TEST(the_old_form_works_beside_the_header) {
    enum { PENDING = 2 };
    setenv("WEFTCL_COMMAND_BUFFER_ABI", "0.9.4", 1);
    open_queue(0);
    prepare();
    cl_int (*copy)(void *, void *, cl_mem, cl_mem, size_t, size_t, size_t, cl_uint, void *, void *, void *) =
        function("clCommandCopyBufferKHR");
    __typeof__(api.enqueue) enqueue = function("clEnqueueCommandBufferKHR");
    __typeof__(api.get_info) get_info = function("clGetCommandBufferInfoKHR");
    char extensions[4096];
    CL(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    REQUIRE(!strstr(extensions, "mutable_dispatch") && !function("clUpdateMutableCommandsKHR"));

    weftcl_command_buffer buffer = CREATE(api.create, 1, &queue, NULL);
    CL(copy(buffer, NULL, new_cell(8), number, 0, 0, 4, 0, NULL, NULL, NULL));
    record_digit(buffer, NULL, 1, NULL, NULL);
    CL(api.finalize(buffer));
    cl_event gate = new_gate();
    CL(enqueue(0, NULL, buffer, 1, &gate, NULL));
    REQUIRE_EQUAL(QUERY(cl_uint, get_info, buffer, WEFTCL_COMMAND_BUFFER_STATE), PENDING);
    REQUIRE_EQUAL(enqueue(0, NULL, buffer, 0, NULL, NULL), CL_INVALID_OPERATION);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(read_cell(number), 81);
    REQUIRE_EQUAL(QUERY(cl_uint, get_info, buffer, WEFTCL_COMMAND_BUFFER_STATE),
                  WEFTCL_COMMAND_BUFFER_STATE_EXECUTABLE);
}
