// arguments: unwritten write-only
kernel void k(global int4 *out, global int4 *other) {
    int i = get_global_id(0);
    out[i].x = 1;
    out[i].zw = 2;
    other[i].y = out[i].x + out[i].w;
}
