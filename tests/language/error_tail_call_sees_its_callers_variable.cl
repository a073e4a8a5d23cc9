//! error function chain is recursive
int chain(int *before, int n) {
    int own = n;
    return n ? chain(&own, n - 1) : *before;
}
kernel void k(global int *out) { out[0] = chain(0, out[9]); }
