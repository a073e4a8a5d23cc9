// Sixteen sums of two registers each do not fit, so some are done with before the others have begun.
//! global 16
//! width 16
//! buffer int 2*256 => 4 ...
//! after schedule: v51: i32x16 = Xor
kernel void k(global int *cells) {
    int at = get_global_id(0), own[16];
    for (int i = 0; i < 16; i++) own[i] = cells[at + 16 * i];
    for (int i = 0; i < 16; i++) own[i] += 1;
    for (int i = 0; i < 16; i++) own[i] ^= 7;
    for (int i = 0; i < 16; i++) cells[at + 16 * i] = own[i];
}
