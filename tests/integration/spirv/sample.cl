#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef struct { char tag; float4 place; } Point;
constant int table[3] = {1, 2, 3};
global int counter;
global int *global where = &counter;

static float measure(Point p) { return length(p.place) + p.tag++; }

kernel void k(global float4 *out, Point p, read_only image2d_t in, write_only image3d_t to, sampler_t s, int n) {
    local float4 staged[2];
    event_t copied = async_work_group_copy(staged, out, 2, 0);
    wait_group_events(1, &copied);
    switch (table[n]) {
    case 1: n = atomic_cmpxchg(where, n, 2) + mad_sat(n, n, n); break;
    case 2: n = sub_group_shuffle(n, 1) + work_group_scan_inclusive_add(n) + sub_group_ballot(n).x; break;
    default: n = n > 3 && get_local_size(n) ? convert_uchar_sat(n) : as_short2(n).y;
    }
    float4 v = shuffle(read_imagef(in, s, (float2)(measure(p))), (uint4)(n)).wzyx;
    write_imagef(to, (int4)(get_image_width(in)), frexp(v, (private int4 *)&v) + vload_half(n, (global half *)out));
    out[get_global_id(0)] = cross(v, convert_float4_rtp((int4)(n))) * (float)((half)n * 2);
    printf("%v4hlf %p\n", v, to_global(out));
}
