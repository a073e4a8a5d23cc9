//! global 21
//! local 8
//! options -cl-std=CL3.0
//! buffer int 0*21 => 7 6 5 4 3 2 1 0 7 6 5 4 3 2 1 0 4 3 2 1 0
kernel void k(global int *out) {
    local int ids[8];
    ids[get_local_id(0)] = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = ids[get_local_size(0) - 1 - get_local_id(0)];
}
