#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef struct { int count; float3 place; half weight; short grid[2][3]; union { uint bits; float real; }; } Cell;
struct Link { struct Link *next; int value; };
enum Mode { IDLE, BUSY = -2 };
constant int primes[4] = {2, 3, 5, 7};

kernel void types(global float *data, read_only image2d_t picture, sampler_t nearest, local int *scratch) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    Cell cell = {at.x, (float3)(1.5f, -2, 1e-9f), 0.1h, {{1, 2, 3}, {4, 5, 6}}, {0x3f800000}};
    struct Link last = {0, 9}, head = {&last, 8};
    enum Mode mode = BUSY;
    bool is_even = at.x % 2 == 0;
    uchar4 color = (uchar4)(1, 2, 254, 255);
    ulong large = ~0UL;
    double third = 1.0 / 3;
    int zeros[40] = {0};
    global float4 *row = (global float4 *)data + at.y;
    scratch[get_local_id(1) * 4 + get_local_id(0)] = primes[at.x % 4] + zeros[at.x];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[16 + at.y * 4 + at.x] = read_imagef(picture, nearest, at).x + cell.count + head.next->value;
}
