//! buffer int 0..256 => 30 ?
// A constant points into a table.
constant int table[16] = {10, 20, 30, 40, 50, 60, 70, 80, 90};
constant int *constant third = &table[2];
kernel void k(global int *out) { out[0] = *third; }
