//! global 4
//! buffer int 1..5 => 1 2 3 4
//! fault reads 4 bytes at offset 16
//! fault writes 4 bytes at offset 16
kernel void k(global int *cells) {
    int next = cells[get_global_id(0) + 1];
    cells[next ? next - 1 : 4] = next;
}
