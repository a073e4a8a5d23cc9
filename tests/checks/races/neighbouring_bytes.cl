//! global 64
//! buffer int 0*1024
kernel void k(global uchar *out) {
    int i = get_global_id(0);
#ifndef FIXED
    out[i / 2] = i;
#else
    out[i] = i;
#endif
}
