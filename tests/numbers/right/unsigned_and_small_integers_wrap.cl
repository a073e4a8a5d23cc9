//! buffer int 2147483647
kernel void k(global int *p) {
    char small = p[0] >> 24;
    small += 100;
    p[0] = (uint)p[0] * 31 + 7 + small;
}
