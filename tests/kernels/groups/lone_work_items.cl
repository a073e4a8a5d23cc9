// Groups of one share a batch, and each keeps its own local memory.
//! global 8 4
//! local 1 1
//! buffer int 1*32 => 0 1 2 3 4 5 6 7 ...
//! never substitute: GroupId
kernel void k(global int *out) {
    local int own[2];
    int at = get_global_id(1) * 8 + get_global_id(0);
    own[out[at]] = get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = own[1];
}
