//! buffer int -2147483648
//! says in 0 - -2147483648
kernel void k(global int *p) {
#ifndef FIXED
    p[0] = -p[0];
#else
    p[0] = abs(p[0]);
#endif
}
