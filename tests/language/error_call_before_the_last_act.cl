//! error function count is recursive
void count(global int *out, int n) {
    if (n) count(out, n - 1);
    out[n] = out[0]++;
}
kernel void k(global int *out) { count(out, out[9]); }
