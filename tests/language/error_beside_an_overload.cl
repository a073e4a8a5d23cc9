//! error <stdin>:3:46: error: use of undeclared identifier 'typo'
__attribute__((overloadable)) int fabs(int2 x) { return fabs(1.0f * x.x); }
kernel void k(global int *out) { out[0] = 1, typo = 2; }
