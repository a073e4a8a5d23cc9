//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    struct { int one[4], other[4]; } both = {0};
    int first[4] = {0}, second[4] = {0}, sum = 0;
    for (int *at = both.one; at != &both.one[in[4]]; at++) sum += *at;
    int *end = in[1] ? first + 4 : second + 4;
    out[get_global_id(0)] = sum + end[-in[1]];
}
