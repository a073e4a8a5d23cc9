//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
int pick(int count, int at) {
    int table[200];
    for (int j = 0; j < count; j++) table[j] = j;
    return table[at];
}
kernel void k(global int *out, global const int *in) {
    for (int trip = 0; trip < in[2]; trip++) {
#ifndef FIXED
        out[get_global_id(0)] = pick(trip ? 10 : 200, 50);
#else
        out[get_global_id(0)] = pick(trip ? 51 : 200, 50);
#endif
    }
}
