//! options -cl-std=CL3.0
//! buffer uint 0xff0280f1 32 0*8 => 0xff0280f1 32 0x8f0140ff 0xff028a51 0xffffff80 0xff0280f1 0 16614 139494 0xffffffff
kernel void k(global uint *v) {
    uint x = v[0];
    v[2] = bit_reverse(x);
    v[3] = bitfield_insert(x, 0x7a5u, 4, 8);
    v[4] = bitfield_extract_signed(x, 8, 8);
    v[5] = bitfield_extract_unsigned(x, 0, v[1]);
    v[6] = bitfield_extract_signed(x, v[1], 0);
    v[7] = dot_4x8packed_ss_int(x, x);
    v[8] = dot(as_uchar4(x), as_uchar4(x));
    v[9] = dot_acc_sat_4x8packed_uu_uint(x, x, 0xffff0000);
}
