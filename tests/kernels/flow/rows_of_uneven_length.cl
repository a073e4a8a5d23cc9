// Native code runs a kernel like this one work-item at a time. The last row runs off the end.
//! global 5
//! buffer int 0*5 => 0 6 0 39 21
//! buffer int 0 1 4 4 10 14
//! buffer int 0..12
//! fault argument 2 values
kernel void k(global int *sums, global const int *starts, global const int *values) {
    int row = get_global_id(0), sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i];
    sums[row] = sum;
}
