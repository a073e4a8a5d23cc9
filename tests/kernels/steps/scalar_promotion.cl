// The cell is loaded before the loop, and stored after it if there was a trip.
//! global 8
//! buffer int 0..8 => 100..108
//! buffer int 1*100
//! after scalar-promotion: , true)
kernel void k(global int *sums, global const int *in) {
    for (int i = 0; i < 100; i++) sums[get_global_id(0)] += in[i];
}
