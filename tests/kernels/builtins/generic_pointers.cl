//! options -cl-std=CL3.0
//! buffer int 0*4 => 1 2 4 0
int space_of(int *p) { return (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0); }

kernel void k(global int *spaces) {
    local int shared;
    int own;
    vstore4((int4)(space_of(spaces + 3), space_of(&shared), space_of(&own), space_of(0)), 0, spaces);
}
