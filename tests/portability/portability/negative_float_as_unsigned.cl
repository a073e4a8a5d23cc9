//! buffer int -3
//! says an integer type that cannot hold it
kernel void k(global int *cell) {
#ifndef FIXED
    *cell = (uchar)(*cell * 1.0f);
#else
    *cell = convert_uchar_sat(*cell * 1.0f) + (uchar)(*cell / 4.0f);
#endif
}
