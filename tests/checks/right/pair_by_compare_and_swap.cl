//! global 1024
//! local 64
//! buffer int 0*1024
kernel void k(volatile global float2 *sums) {
    union { ulong bits; float2 pair; } seen, expected;
    seen.pair = *sums;
    do {
        expected = seen;
        seen.bits = atom_cmpxchg((volatile global ulong *)sums, expected.bits, as_ulong(expected.pair + 1));
    } while (seen.bits != expected.bits);
}
