//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[512];
    int i = get_local_id(0);
#ifndef FIXED
    *(local int4 *)&tile[5 * i] = i;
#else
    vstore4((int4)i, 0, &tile[5 * i]);
#endif
    out[i] = tile[5 * i];
}
