//! buffer int 0
//! image 1 2 3 4
//! says a sampler that does not suit
kernel void k(global int *cell, read_only image2d_t image) {
#ifndef FIXED
    *cell = read_imagef(image, CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST, (int2)0).x;
#else
    *cell = read_imagef(image, CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR, (float2)0).x;
#endif
}
