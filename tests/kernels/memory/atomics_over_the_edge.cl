// An atomic on a word that ends outside its buffer changes the bytes inside, and finds zero in the others.
//! global 40
//! buffer uchar 1 1 1 1 250 0 => 1 1 1 1 34 1
//! buffer uchar 5 => 45
//! buffer uint 0 => 0
//! fault writes 4 bytes at offset 4 of argument 0
//! fault writes 4 bytes at offset 0 of argument 1
//! fault reads 4 bytes at offset 0 of argument 1
kernel void k(global uchar *counts, global uchar *byte, global uint *outside) {
    atomic_or(outside, atomic_inc((global uint *)counts + 1) >> 16);
    volatile global uint *word = (volatile global uint *)byte;
    uint seen, old = *word;
    do {
        seen = old;
        old = atomic_cmpxchg(word, seen, (seen & ~255u) | ((seen + 1) & 255));
    } while (old != seen);
}
