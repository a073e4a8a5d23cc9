//! buffer int 0..256 => 1 ?
#ifndef noinline
#define noinline __attribute__((noinline))
#endif
noinline int f(int x) { return x; }
kernel void k(global int *out) { out[0] = f(out[1]); }
