/* Sub-group sizes, cl_intel_subgroups, forward progress and clocks, from the extensions' texts and in both
 * tiers. */
#include "test.h"
#include <CL/cl_ext.h>

#define SOURCE(...) #__VA_ARGS__

enum { WORDS = 4096 };

static const size_t sizes[] = {4, 8, 16, 32, 64};

static void check_all_sizes(void (*check)(size_t size)) {
    for (int i = 0; i < 5; i++) fprintf(stderr, "size %zu\n", sizes[i]), check(sizes[i]);
}

#define TEST_AT_ALL_SIZES(id, check)                                \
    static void id##_at_all_sizes(void) { check_all_sizes(check); } \
    TEST_IN_BOTH_TIERS(id, id##_at_all_sizes)

/* The body's Nth CHECK sets `*failed` to N if it does not hold. */
static cl_kernel checker(size_t size, const char *parameters, const char *body) {
    char *source;
    REQUIRE(
        asprintf(&source,
                 "#define CHECK(holds) if (!(holds)) *failed = __COUNTER__ + 1\n"
                 "__attribute__((intel_reqd_sub_group_size(%zu))) kernel void k(global int *failed, %s) {"
                 "    const uint S = %zu, lane = get_sub_group_local_id(), id = get_local_linear_id(); %s }",
                 size, parameters, size, body) > 0);
    cl_kernel kernel = new_kernel(source);
    free(source);
    return kernel;
}

static void run_group(cl_kernel kernel, cl_mem memory, size_t across, size_t down) {
    cl_mem failed = new_cell(0);
    size_t items[] = {across, down};
    SET_ARG(kernel, 0, failed);
    SET_ARG(kernel, 1, memory);
    CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, items, 0, NULL, NULL));
    REQUIRE_EQUAL(read_cell(failed), 0);
}

static cl_mem new_words(void) {
    static cl_uint zeros[WORDS];
    return new_buffer(sizeof zeros, zeros);
}

static void collectives(size_t size) {
    cl_kernel kernel = checker(
        size, "global uint *unused",
        SOURCE(
            uint all = get_local_size(0) * get_local_size(1), first = id - lane, own = min(S, all - first);
            CHECK(get_max_sub_group_size() == S && get_sub_group_size() == own && lane == id % S);
            CHECK(get_sub_group_id() == id / S && get_num_sub_groups() == (all + S - 1) / S);
            CHECK(sub_group_reduce_add(id) == first * own + own * (own - 1) / 2);
            CHECK(sub_group_scan_exclusive_add(1.0) == lane && sub_group_scan_inclusive_max((long)id) == id);
            CHECK(sub_group_broadcast(id, own - 1) == first + own - 1);
            CHECK(intel_sub_group_reduce_min((short)-lane) == 1 - (int)own);
            CHECK(intel_sub_group_scan_inclusive_add((uchar)1) == lane + 1);
            ulong present = ~0ul >> (64 - own), odd = present & 0xaaaaaaaaaaaaaaaa;
            uint4 votes = sub_group_ballot(lane & 1);
            CHECK(as_ulong(votes.xy) == odd && sub_group_ballot_bit_count(votes) == own / 2);
            CHECK(sub_group_inverse_ballot(votes) == (lane & 1) &&
                  sub_group_ballot_exclusive_scan(votes) == lane / 2);
            CHECK(sub_group_ballot_find_msb(sub_group_ballot(1)) == own - 1);
            CHECK(as_ulong(get_sub_group_eq_mask().xy) == 1ul << lane);
            ulong from_here = ~0ul >> (64 - S) >> lane << lane;
            CHECK(as_ulong(get_sub_group_ge_mask().xy) == from_here);
            CHECK(as_ulong(get_sub_group_gt_mask().xy) == (from_here ^ 1ul << lane)); if (lane >= own / 2) {
                CHECK(sub_group_broadcast_first(lane) == own / 2 && sub_group_elect() == (lane == own / 2));
                CHECK(sub_group_non_uniform_reduce_add(1) == own - own / 2);
            } CHECK(work_group_scan_inclusive_add(1) == id + 1);));
    run_group(kernel, new_words(), 128, 1);
    run_group(kernel, new_words(), 10, 17);
}

TEST_AT_ALL_SIZES(collectives_follow_the_required_size, collectives)

static void shuffles(size_t size) {
    run_group(
        checker(
            size, "global uint *unused",
            SOURCE(uint first = id - lane, delta = id * 7 % S;
                   CHECK(all(intel_sub_group_shuffle((float3)(id, 1, 2), S - 1 - lane) ==
                             (float3)(first + S - 1 - lane, 1, 2)));
                   CHECK(intel_sub_group_shuffle_xor((ulong)id << 32, S / 2) == (ulong)(id ^ S / 2) << 32);
                   CHECK(intel_sub_group_shuffle_down((ushort16)lane, (ushort16)(lane + S), delta).sf ==
                         lane + delta);
                   CHECK(intel_sub_group_shuffle_up((char)(lane - S), (char)lane, delta) ==
                         (int)(lane - delta));)),
        new_words(), 128, 1);
}

TEST_AT_ALL_SIZES(shuffles_take_one_source_or_two, shuffles)

static void blocks(size_t size) {
    run_group(checker(size, "global uint *words",
                      SOURCE(global uint *p = words + get_sub_group_id() * S * 16;
                             intel_sub_group_block_write4(p, lane + (uint4)(0, 1, 2, 3) * S);
                             sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
                             CHECK(p[3 * lane] == 3 * lane &&
                                   intel_sub_group_block_read_ui2(p + 1).y == 1 + S + lane);
                             CHECK(intel_sub_group_block_read_uc16((global uchar *)p).sf ==
                                   ((global uchar *)p)[15 * S + lane]);
                             CHECK(intel_sub_group_block_read_ul((global ulong *)p) ==
                                   upsample(2 * lane + 1, 2 * lane));
                             sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
                             intel_sub_group_block_write_us2((global ushort *)p, (ushort2)(7, lane));
                             sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
                             CHECK(((global ushort *)p)[S + (lane ^ 1)] == (lane ^ 1));)),
              new_words(), 128, 1);
}

TEST_AT_ALL_SIZES(the_components_of_a_block_lie_a_sub_group_apart, blocks)

static void image_blocks(size_t size) {
    cl_image_format format = {CL_R, CL_UNSIGNED_INT32};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = size, .image_height = 2};
    run_group(
        checker(size, "read_write image2d_t image",
                SOURCE(intel_sub_group_block_write4(image, (int2)(0, -1), (uint4)(9, lane, 0x100 + lane, 9));
                       intel_sub_group_block_write(image, (int2)(4 * S, 0), 9);
                       work_group_barrier(CLK_IMAGE_MEM_FENCE);
                       CHECK(read_imageui(image, (int2)(lane, 0)).x == lane &&
                             read_imageui(image, (int2)(lane, 1)).x == 0x100 + lane);
                       uint next = min(lane + 1, S - 1);
                       CHECK(all(intel_sub_group_block_read4(image, (int2)(4, -1)) ==
                                 (uint4)(0, 0, 0x100, 0x100) + next));
                       CHECK(intel_sub_group_block_read_uc(image, (int2)(1, 1)) ==
                             (lane % 4 == 0) + (lane % 4 == 3) * (lane / 4 + 1));)),
        CREATE(clCreateImage, context, 0, &format, &shape, NULL), size, 1);
}

TEST_AT_ALL_SIZES(a_block_of_an_image_counts_bytes_and_repeats_the_edge, image_blocks)

/* Each sub-group waits for the one after it. */
static void turns(size_t size) {
    run_group(checker(size, "global atomic_uint *turn",
                      SOURCE(uint own = get_num_sub_groups() - 1 - get_sub_group_id(); while (sub_group_any(
                          lane == S - 1 && atomic_load(turn) != own)) {} CHECK(sub_group_reduce_add(1) == S);
                             if (lane == 0) atomic_store(turn, own + 1);)),
              new_words(), 256, 1);
}

TEST_AT_ALL_SIZES(sub_groups_make_progress_independently, turns)

static void clocks(size_t size) {
    cl_ulong times[3];
    cl_mem stamp = new_words();
    CL(clGetHostTimer(device, &times[0]));
    run_group(checker(size, "global ulong *stamp",
                      SOURCE(ulong start = clock_read_device(); while (clock_read_sub_group() == start) {
                      } CHECK(as_ulong(clock_read_hilo_work_group()) > start);
                             if (id == S - 1) *stamp = start;)),
              stamp, size, 1);
    CL(clEnqueueReadBuffer(queue, stamp, CL_TRUE, 0, sizeof *times, &times[1], 0, NULL, NULL));
    CL(clGetHostTimer(device, &times[2]));
    REQUIRE(times[0] < times[1] && times[1] < times[2]);
}

TEST_AT_ALL_SIZES(a_kernels_clock_is_the_hosts, clocks)

TEST(kernels_of_different_sizes_share_a_function) {
    open_queue(0);
    size_t listed[5];
    CL(clGetDeviceInfo(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizeof listed, listed, NULL));
    REQUIRE(!memcmp(listed, sizes, sizeof sizes));
    cl_program program = new_program(SOURCE(
        int count(void) { return sub_group_reduce_add(1) + get_max_sub_group_size(); }
        __attribute__((intel_reqd_sub_group_size(8))) kernel void narrow(global int *out) {
            *out = count();
        } kernel void plain(global int *out) { *out = count(); }));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    for (size_t size = 8, items = 32; size <= 16; size *= 2) {
        cl_kernel kernel = CREATE(clCreateKernel, program, size == 8 ? "narrow" : "plain");
#define ASK(name) \
    QUERY(size_t, clGetKernelSubGroupInfo, kernel, device, CL_KERNEL_##name, sizeof items, &items)
        REQUIRE_EQUAL(ASK(COMPILE_SUB_GROUP_SIZE_INTEL), size == 8 ? 8 : 0);
        REQUIRE(ASK(MAX_SUB_GROUP_SIZE_FOR_NDRANGE) == size &&
                ASK(SUB_GROUP_COUNT_FOR_NDRANGE) == items / size);
        REQUIRE_EQUAL(
            QUERY(cl_ulong, clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_SPILL_MEM_SIZE_INTEL), 0);
        cl_mem out = new_cell(0);
        SET_ARG(kernel, 0, out);
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL));
        REQUIRE_EQUAL(read_cell(out), 2 * size);
    }
}
