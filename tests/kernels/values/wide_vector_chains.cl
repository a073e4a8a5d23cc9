// Sixteen sums in each work-item are more than the registers hold.
//! global 16
//! buffer int 2*256 => 4 ...
kernel void k(global int *cells) {
    int at = get_global_id(0), own[16];
    for (int i = 0; i < 16; i++) own[i] = cells[at + 16 * i];
    for (int i = 0; i < 16; i++) own[i] += 1;
    for (int i = 0; i < 16; i++) own[i] ^= 7;
    for (int i = 0; i < 16; i++) cells[at + 16 * i] = own[i];
}
