// The index is consecutive as 32 bits, but not once it is widened.
//! global 64
//! buffer long 0*64 => 4294967286..4294967296 0..54
//! buffer long 0*64 => 2147483638..2147483648 -2147483648..-2147483594
//! value uint 4294967286
kernel void k(global long *zero_extended, global long *sign_extended, uint start) {
    uint id = get_global_id(0);
    zero_extended[id] = start + id;
    sign_extended[id] = (int)(start + id + 0x80000000);
}
