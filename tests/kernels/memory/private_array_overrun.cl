// An overrun reaches neither another variable nor another work-item's array.
//! global 60
//! buffer int 0*60 => 70 70 70 70 0 0 ...
//! fault an array of 4
kernel void k(global int *out) {
    int table[4] = {0}, index = get_global_id(0) % 6 + out[get_global_id(0)];
    table[index] = 70;
    out[get_global_id(0)] = table[index];
}
