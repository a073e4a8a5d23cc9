//! buffer float 1 2 100 3
//! says makes an infinity from 100.0
kernel void k(global float4 *p) {
#ifndef FIXED
    *p = exp(*p);
#else
    *p = exp(*p - p->z);
#endif
}
