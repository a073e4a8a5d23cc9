// Unrolling makes every index a constant, so the array becomes values.
//! global 3
//! buffer int 1 2 3 => 120 240 360
//! no-ir Slot
//! no-ir Element
kernel void k(global int *cells) {
    int table[16], sum = 0;
    for (int i = 0; i < 16; i++) table[i] = cells[get_global_id(0)] * i;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sum += table[j * 4 + i];
    cells[get_global_id(0)] = sum;
}
