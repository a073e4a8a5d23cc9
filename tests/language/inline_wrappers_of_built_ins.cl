//! buffer int 0..256 => 3 5 84 7 100 4 ?
// Clang takes each for a function that calls itself.
inline float sqrtf(float x) { return __builtin_sqrtf(x); }
inline float fmaxf(float x, float y) { return __builtin_fmaxf(x, y); }
inline float erff(float x) { return __builtin_erff(x); }
inline int abs(int x) { return __builtin_abs(x); }
static inline float tanhf(float x) { return __builtin_tanhf(x); }
inline __attribute__((overloadable)) double fabs(double x) { return __builtin_fabs(x); }
kernel void k(global int *out) {
    out[0] = sqrtf(out[9]), out[2] = 100 * erff(out[1]), out[1] = fmaxf(out[5], 2), out[3] = abs(-out[7]);
    out[4] = 100.5f * tanhf(out[20]), out[5] = fabs(-2.0) + fabs((float2)(-2.0f)).x;
}
