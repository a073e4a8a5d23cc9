//! global 400
//! local 100
//! buffer uint 0*4 => 100 100 100 100
//! buffer int 0 1000 0 => 399 0 79800
kernel void k(global uint *bins, global int *totals) {
    local uint counts[4];
    uint id = get_local_id(0);
    if (id < 4) counts[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[id * 7 % 4]);
    atomic_max(&totals[0], get_global_id(0));
    atomic_min(&totals[1], get_global_id(0));
    atomic_add(&totals[2], get_global_id(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < 4) atomic_add(&bins[id], counts[id]);
}
