//! buffer int 0..256 => 3 4 5 ?
// Names in UTF-8, within a unit and across units.
constant int π = 3;
int αβγ(void);
__attribute__((overloadable)) static int 平方(int 数) { return 数; }
kernel void k(global int *out) { out[0] = π, out[1] = αβγ(), out[2] = 平方(5); }
//! unit
int αβγ(void) { return 4; }
