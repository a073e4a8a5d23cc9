//! global 8192
//! local 8
//! width 8
//! buffer int 0*8192 => 40 ...
//! buffer int 1*327680
//! after prefetch: Prefetch
kernel void k(global int *sums, global const int *in) {
    int sum = 0;
    for (int row = 0; row < 40; row++) sum += in[row * get_global_size(0) + get_global_id(0)];
    sums[get_global_id(0)] = sum;
}
