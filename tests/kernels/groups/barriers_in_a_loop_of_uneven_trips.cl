// Each work-item keeps its own count and sum while the others stop at other barriers.
//! global 40
//! buffer int 0..40 => 0 0 1 3 ...
kernel void k(global int *out) {
    int id = get_local_id(0), sum = 0;
    for (int trip = 0; trip < out[id] % 4; trip++) {
        sum += trip;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = sum;
}
