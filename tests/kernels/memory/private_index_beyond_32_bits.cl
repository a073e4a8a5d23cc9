//! buffer int 0 1 => 4 1
//! fault an array of 16
kernel void k(global int *out) {
    int a[4][4];
    for (int i = 0; i < 16; i++) a[i / 4][i % 4] = 4;
    a[0][(long)out[1] << 32] = 9;
    a[out[1] << 30][0] = 9;
    (a[0] + (uint)-out[1])[1] = 9;
    out[0] = a[0][out[0]];
}
