//! global 64
//! buffer unwritten int 0*1024
//! buffer write-only int 0*1024
kernel void k(global int4 *out, global int4 *other) {
    int i = get_global_id(0);
    out[i].x = 1;
    out[i].zw = 2;
    other[i].y = out[i].x + out[i].w;
}
