// A vector of sums crosses the barriers as a pack, and is never taken apart.
//! global 64
//! buffer float 1*256 => 6*256
//! value int 3
//! assume structure
//! width 8
//! after slp: Interleave
//! gone cells: Interleave
kernel void k(global float4 *sums, int rounds) {
    local float4 shared[64];
    size_t id = get_local_id(0);
    float4 sum = sums[id];
    shared[id] = sum;
    for (int round = 0; round < rounds; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        sum = sum * shared[id] + shared[id];
    }
    sums[id] = sum + 2 * shared[id];
}
