//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
void divide(int x, int y, int *result) {
    if (y != 0) *result = x / y;
#ifdef FIXED
    else *result = 0;
#endif
}
kernel void k(global int *out, global const int *in) {
    int result, i = get_global_id(0);
    divide(100, in[i], &result);
    out[i] = result;
}
