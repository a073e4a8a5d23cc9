//! buffer int 0..256 => 2 -1 25 107 8 ?
// The arguments would convert to the program's overloads, but the built-ins fit better.
__attribute__((overloadable)) int sqrt(int x) { return -1; }
__attribute__((overloadable)) static float max(float x, float y, float z) { return max(x, max(y, z)); }
__attribute__((overloadable)) static int clz(int x) { return 100 + x; }
__attribute__((overloadable)) float atomic_add(volatile global float *p, float x) { return *p; }
kernel void k(global int *out) {
    out[0] = sqrt(1.0f * out[4]), out[1] = sqrt(out[4]), out[2] = 10 * max(1, 2.5f, 2), out[3] = clz(out[7]);
    atomic_add(out + 4, 4);
}
