//! global 8
//! buffer int 0..8 => 7 1 7 3 7 5 7 7
kernel void k(global int *out) {
    local int last;
    int id = get_local_id(0);
    if (out[id] % 2 == 0) {
        barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = last;
    } else if (id == 7) {
        last = id;
    }
}
