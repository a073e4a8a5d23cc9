//! buffer int 0..256 => 40 20 4 ?
//! image 10 0*3 20 0*3 30 0*3 40 0*3
//! sampler
// A function is given a constant sampler or the kernel's.
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
float red(read_only image2d_t image, sampler_t sampler, int x) { return read_imagef(image, sampler, (int2)(x, 0)).x; }
kernel void k(global int *out, read_only image2d_t image, sampler_t sampler) {
    out[0] = red(image, edge, out[9]), out[1] = red(image, sampler, out[1]), out[2] = get_image_dim(image).x;
}
