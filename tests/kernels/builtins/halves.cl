//! buffer ushort 0x3c00 0x3c01 0x8000 0*9 => 0x3c00 0x3c01 0x8000 0x4000 0x0001 0x1801 0xbc00 0 0x3c01 0x7c00 0xbc00 0
//! buffer float 1.0001 1e9 -1.0001
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global half *h, global float *f) {
    h[3] = h[0] + h[1];
    h[4] = nextafter(h[2], h[0]);
    h[5] = nextafter(fma(h[1], h[1], -h[0]), h[0]);
    h[6] = copysign(h[0], h[2]);
    vstorea_half3_rtp(vload3(0, f), 2, h);
}
