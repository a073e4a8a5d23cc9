//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says reads 16 bytes at offset 4 of argument 1 in, which is not aligned to 16 bytes
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    int4 v = *(global const int4 *)(in + 1);
#else
    int4 v = vload4(0, in + 1);
#endif
    out[get_global_id(0)] = v.x + v.w;
}
