//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int rows[2][4] = {0};
#ifndef FIXED
    for (int j = 0; j <= 4; j++) rows[0][j] = in[j];
#else
    for (int j = 0; j < 4; j++) rows[0][j] = in[j];
#endif
    out[get_global_id(0)] = rows[1][0];
}
