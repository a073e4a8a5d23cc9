//! width 1
//! assume structure
//! buffer int 3 1..40 => 63 1..40
//! after merge-checks: Check(4..112)
kernel void k(global int *cells) {
    global int *row = cells + *(volatile global int *)cells;
    if (row[0]) cells[0] = row[0] + row[7] + row[17] + row[27] + row[1] - 4;
}
