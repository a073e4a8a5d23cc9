//! error function chain is recursive
void keep(int **place, int *address) { *place = address; }
int chain(int **before, int n) {
    int own = n;
    if (!n) return **before;
    keep(before, &own);
    return chain(before, n - 1);
}
kernel void k(global int *out) { int *before; out[0] = chain(&before, out[9]); }
