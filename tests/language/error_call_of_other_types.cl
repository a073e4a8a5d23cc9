//! error <stdin>:3: the call does not fit the definition of function twice
int other(float) __asm__("twice");
kernel void k(global int *out) { out[0] = other(1); }
int twice(int x) { return 2 * x; }
