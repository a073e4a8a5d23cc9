// The divisor counts as one.
//! global 4
//! buffer int 7 -2147483648 0 -9 => 7 -2147483648 0 -2
//! buffer int 0 -1 0 4 => 0 0 0 -1
kernel void k(global int *a, global int *b) {
    size_t id = get_global_id(0);
    int quotient = a[id] / b[id];
    b[id] = a[id] % b[id];
    a[id] = quotient;
}
