//! error <stdin>:2: function depth is recursive
int depth(int n) { return n ? 1 + depth(n / 2) : 0; }
kernel void k(global int *out) { out[0] = depth(out[9]); }
