//! global 400
//! local 100
//! buffer ushort 0*12 => 0 1200 0 0 0 400 0 200 0 200 0 0
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
kernel void k(global ushort *cells) {
    atom_add((global long *)(cells + 1), 3L);
    atomic_inc((global int *)(cells + 5));
    atomic_inc((global int *)(cells + 7) + get_global_id(0) % 2);
}
