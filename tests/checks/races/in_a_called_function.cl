//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
__attribute__((noinline)) int fetch(local int *tile, int i) { return tile[63 - i]; }
kernel void k(global int *out, global const int *in) {
    local int one[64], other[64];
    int i = get_local_id(0);
    local int *tile = in[0] ? one : other;
    tile[i] = in[i];
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[i] = fetch(tile, i);
}
