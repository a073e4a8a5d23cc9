//! buffer float 1 1e30
//! says makes an infinity from 1.0 and 1e30 and
kernel void k(global float2 *p) {
#ifndef FIXED
    p->x = dot(*p, *p);
#else
    p->x = length(*p);
#endif
}
