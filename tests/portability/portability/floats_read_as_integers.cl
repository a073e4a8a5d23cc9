//! buffer int 0
//! image 1 2 3 4
//! says or the other way round
kernel void k(global int *cell, read_only image2d_t image) {
#ifndef FIXED
    *cell = read_imagei(image, (int2)0).x;
#else
    *cell = read_imagef(image, (int2)0).x;
#endif
}
