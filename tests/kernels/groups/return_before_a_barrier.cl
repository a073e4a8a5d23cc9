// The specification forbids it, but programs written for GPUs do it.
//! global 128
//! buffer int 0*128 => 1..70 0 0*58
kernel void k(global int *out) {
    local int cells[128];
    int id = get_local_id(0);
    if (id >= 70) return;
    cells[id] = id;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = cells[(id + 1) % 70];
}
