//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0), junk;
    junk = (junk & ~0xff) | in[i];
    int2 pair;
    pair.x = i;
    out[i] = (uchar)junk + (junk << 24) + bitselect(junk, i, in[0] - 1) + select(pair, (int2)1, (int2)(0, -1)).y;
    out[i] += junk * in[0] + (i < 64 ? 1 : junk);
}
