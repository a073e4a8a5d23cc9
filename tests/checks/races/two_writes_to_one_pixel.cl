//! global 4
//! image 0*16
//! says pixel [0, 0] of argument 0 out
//! says give each its own pixel
kernel void k(write_only image2d_t out) {
    int i = get_global_id(0);
#ifdef FIXED
    // Equal pixels do not race.
    write_imagef(out, (int2)(i / 2, 0), (float4)(i / 2));
#else
    write_imagef(out, (int2)(i / 2, 0), (float4)(i));
#endif
}
