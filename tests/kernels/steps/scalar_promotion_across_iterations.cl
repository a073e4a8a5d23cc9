//! buffer int 1*100 => 1..101
//! after scalar-promotion: (1, v
kernel void k(global int *cells) {
    for (int i = 1; i < 100; i++) cells[i] += cells[i - 1];
}
