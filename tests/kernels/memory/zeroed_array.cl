//! global 1
//! buffer float 0..128 => 0..128
//! value int 1
//! no-ir StoreElement
//! no-ir LoadElement
kernel void k(global float16 *cells, int n) {
    float16 sums[8] = {0};
    for (int trip = 0; trip < n; trip++)
        for (int i = 0; i < 8; i++) sums[i] += cells[i];
    for (int i = 0; i < 8; i++) cells[i] = sums[i];
}
