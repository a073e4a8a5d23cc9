//! buffer int 0*1024
//! buffer int 0..1024
#define TEN(x) x x x x x x x x x x
int mix_up(int x, int y) {
    TEN(TEN(TEN(TEN(x = x * 3 + y;))))
    return x;
}
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    int seed;
#else
    int seed = 1;
#endif
    out[get_global_id(0)] = mix_up(in[1], in[2]) + mix_up(in[3], seed);
}
