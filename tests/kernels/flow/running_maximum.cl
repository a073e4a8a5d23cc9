//! global 1
//! buffer int 3 1 4 1 5 9 2 6 => 3 2 4 3 5 9 8 7
//! value int 8
kernel void k(global int *cells, int count) {
    int best = 0;
    for (int i = 0; i < count; i++) cells[i] = best = max(cells[i], best - 1);
}
