// The part of a vector that is inside is still read and written.
//! global 3
//! buffer int 7*11 => 1..11 0
//! buffer int 1..11
//! buffer uchar 0*6 => 3 4 5 6 0 0
//! buffer uchar 1..7
//! fault reads 16 bytes at offset 32 of argument 1
kernel void k(global int *out, global const int *in, global uchar *bytes_out, global const uchar *bytes_in) {
    int id = get_global_id(0);
    vstore4(vload4(id, in), id, out);
    vstore4(vload4(id, bytes_in), id, bytes_out - 2);
}
