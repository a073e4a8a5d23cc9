//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says make both atomic
kernel void k(global int *out, global const int *in) {
    atomic_inc(out);
#ifdef FIXED
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    if (get_global_id(0) == 0) out[1] = out[0];
}
