//! options -cl-std=CL3.0
//! global 4
//! image 0..16
//! says barrier(CLK_IMAGE_MEM_FENCE)
kernel void k(read_write image2d_t image) {
    int i = get_global_id(0);
    float4 next = read_imagef(image, (int2)((i + 1) % 4, 0));
#ifdef FIXED
    barrier(CLK_IMAGE_MEM_FENCE);
#endif
    write_imagef(image, (int2)(i, 0), next);
}
