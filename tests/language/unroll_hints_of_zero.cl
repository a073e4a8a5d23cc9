//! options -cl-std=CL2.0 -DCOUNT=0
//! buffer int 0..256 => 12 ?
kernel void k(global int *out) {
    _Pragma("unroll COUNT") for (int i = 1; i < 4; i++) out[0] += out[i];
    __attribute__((opencl_unroll_hint(COUNT))) for (int i = 1; i < 4; i++) out[0] += abs(out[i]);
}
