//! options -cl-std=CL3.0
//! global 4
//! image unwritten 0*16
//! buffer float 0*4
//! says it was read from pixel [3, 0] of argument 0 image
kernel void k(read_write image2d_t image, global float *out) {
    int2 at = (int2)(get_global_id(0), 0);
#ifndef FIXED
    if (at.x < 3)
#endif
        write_imagef(image, at, (float4)1);
    atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
    out[at.x] = read_imagef(image, at).y + 1;
}
