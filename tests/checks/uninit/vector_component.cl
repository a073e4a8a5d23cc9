//! global 64
//! buffer int 0*1024
kernel void k(global float4 *out) {
    float4 v;
    v.xyz = 1;
#ifdef FIXED
    v.w = 0;
#endif
    out[get_global_id(0)] = v;
}
