//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    tile[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
#ifndef FIXED
    out[get_global_id(0)] = (*(local int4 *)&tile[1]).x;
#else
    out[get_global_id(0)] = (*(local int4 *)&tile[4]).x;
#endif
}
