//! buffer int 1*20 => 20 1*19
//! value int 20
//! gone unroll: branch
kernel void k(global int *cells, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) sum += cells[i];
    cells[0] = sum;
}
