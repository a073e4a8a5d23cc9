//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says variable count
kernel void k(global int *out, global const int *in) {
    local int count;
#ifdef FIXED
    if (get_local_id(0) == 0) count = 0;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&count);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = count;
}
