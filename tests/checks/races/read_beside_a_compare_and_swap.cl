//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
    atomic_cmpxchg(out, 0, i + 1);
#ifdef FIXED
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    out[1 + i] = *out;
}
