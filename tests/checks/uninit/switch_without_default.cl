//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0), step;
    switch (in[i] % 3) {
    case 0: step = 1; break;
    case 1: step = 2; break;
#ifdef FIXED
    default: step = 3;
#endif
    }
    out[i] = step;
}
