// One work-item writes far past an array that is known only at run time. The others keep their values.
//! global 4
//! buffer int 0 1 0 1 64 => 0 4 8 12 64
//! fault outside the memory
__attribute__((noinline)) void fill(int *to, int first, int count, int value) {
    for (int i = first; i < count; i++) to[i] = value;
}
kernel void k(global int *out) {
    int id = get_local_id(0), a[4], b[4], *own = (int *)((size_t)(out[id] ? a : b) ^ out[id] / 2);
    fill(own, 0, 4, id);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) fill(own, 56, out[4] * 8, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = own[0] + own[1] + own[2] + own[3];
}
