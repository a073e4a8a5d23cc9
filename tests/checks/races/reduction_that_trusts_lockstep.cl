//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! scratch 1024
//! says argument 2 part
kernel void k(global int *out, global const int *in, volatile local int *part) {
    int i = get_local_id(0);
    part[i] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 32; step > 0; step /= 2) {
        if (i < step) part[i] += part[i + step];
#ifndef FIXED
        if (step > 8) barrier(CLK_LOCAL_MEM_FENCE);
#else
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    if (i == 0) *out = part[0];
}
