//! options -cl-std=CL2.0
//! buffer int 0..256 => 21 ?
kernel void k(global int *out) {
    int factor = out[7];
    int (^scale)(int) = ^(int x) { return factor * x; };
    out[0] = scale(out[3]);
}
