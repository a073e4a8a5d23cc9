// The counter is the same in all running lanes, but not in those that have left.
//! global 280
//! buffer int 0*280 => 0 101 202 303 404 505 506 ...
//! value int 5
kernel void k(global int *out, int most) {
    int stop = get_global_id(0) % 7, i = 0, hundreds = 0;
    for (;; i++) {
        if (i == stop) break;
        if (i < most) hundreds += 100;
    }
    out[get_global_id(0)] = hundreds + i;
}
