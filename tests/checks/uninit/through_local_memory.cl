//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says private variable own
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    int i = get_local_id(0), own;
    if (i < 63) own = in[i];
#ifdef FIXED
    else own = 0;
#endif
    tile[i] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[63 - i];
}
