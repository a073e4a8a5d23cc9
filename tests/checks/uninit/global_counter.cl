//! global 64
//! buffer unwritten int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
#ifdef FIXED
    if (get_global_id(0) == 0) *out = 0;
#endif
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(out);
}
