//! options -cl-fast-relaxed-math
//! buffer int 0..256 => 1 1 ?
// -cl-fast-relaxed-math sets -cl-finite-math-only, so it defines the macros of both.
kernel void k(global int *out) { out[0] = __FAST_RELAXED_MATH__, out[1] = __FINITE_MATH_ONLY__; }
