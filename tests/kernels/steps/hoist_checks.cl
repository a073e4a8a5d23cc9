// The last work-items read past the end, and so take the loop that checks each trip.
//! global 16
//! width 8
//! assume structure
//! buffer int 0*16 => 3*12 2*4
//! buffer int 1*44
//! value int 3
//! fault reads 4 bytes at offset 176
//! after hoist-checks: Read(object 1, scale 4) true
kernel void k(global int *out, global const int *in, int rows) {
    int sum = 0;
    for (int row = 0; row < rows; row++) sum += in[row * 16 + (int)get_global_id(0)];
    out[get_global_id(0)] = sum;
}
