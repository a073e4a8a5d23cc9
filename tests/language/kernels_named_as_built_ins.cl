//! buffer int 0..256 => 11 3 9 4 ?
// Kernels, functions and variables share the names of built-ins, which stay callable where the types differ.
kernel void dot(global int *out, float2 a, float2 b) { out[0] = dot(a, b); }
int length(global int *list) { return list[9]; }
constant int step = 4;
kernel void k(global int *out) {
    dot(out, (float2)(1, 2), (float2)(3, 4));
    out[1] = length((float2)(0, 3)), out[2] = length(out), out[3] = step;
}
