// arguments: zeros read-only
kernel void k(global int *out, global int *in) {
#ifndef FIXED
    in[get_global_id(0)] = 1;
#else
    out[get_global_id(0)] = in[0];
#endif
}
