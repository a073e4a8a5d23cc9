//! global 256
//! local 64
//! buffer int 0*1024
//! buffer int 0*1024
kernel void k(volatile global int *parts, global int *done) {
    if (get_local_id(0) != 0) return;
    parts[get_group_id(0)] = 1;
#ifdef FIXED
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
    if (atomic_inc(done) == 3) done[1] = parts[0] + parts[1] + parts[2] + parts[3];
}
