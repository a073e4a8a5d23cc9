//! global 96
//! buffer int 0*96 => 11 10 7 -1 7 -1 -1 500 ...
kernel void k(global int *out) {
    int value = 0;
    switch (get_global_id(0) % 8) {
    case 0: value += 1;
    case 1: value += 10; break;
    case 2: case 4: value = 7; break;
    case 7: value = 500; break;
    default: value = -1;
    }
    out[get_global_id(0)] = value;
}
