// A pointer's type tells its space, even where it does not point into this work-item's memory.
//! options -cl-std=CL3.0
//! buffer long 64 64 => 1 1
kernel void k(global long *cells) {
    cells[0] = to_local((local int *)cells[0]) != 0;
    cells[1] = to_private((private int *)cells[1]) != 0;
}
