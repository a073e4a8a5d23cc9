// The values that a loop carries change places on its back edge.
//! global 66
//! buffer int 0*66 => 123 231 312 ...
kernel void k(global int *out) {
    int a = 1 + out[get_global_id(0)], b = a + 1, c = 3;
    for (int i = 0; i < get_global_id(0); i++) {
        int first = a;
        a = b, b = c, c = first;
    }
    out[get_global_id(0)] = a * 100 + b * 10 + c;
}
