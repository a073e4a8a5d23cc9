//! buffer int 20000000
//! says a factor of more than 24 bits
kernel void k(global int *cell) {
#ifndef FIXED
    *cell = mul24(*cell, 3);
#else
    *cell = mul24(-*cell / 4, 3);
#endif
}
