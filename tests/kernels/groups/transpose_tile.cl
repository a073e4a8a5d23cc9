// Transposed twice through local memory, with a private array alive across the barriers.
//! global 32 40
//! local 8 8
//! buffer int 0..1280 => 1..1281
kernel void k(global int *cells) {
    local int tile[8][9];
    int x = get_local_id(0), y = get_local_id(1), kept[5];
    global int *cell = &cells[get_global_id(1) * 32 + get_global_id(0)];
    kept[*cell % 5] = 1;
    int value = *cell;
    for (int turn = 0; turn < 2; turn++) {
        tile[y][x] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = tile[x][y];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    *cell = value + kept[value % 5];
}
