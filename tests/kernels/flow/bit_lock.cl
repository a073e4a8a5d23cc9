//! global 128
//! local 64
//! buffer uint 6 0 => 6 4032
kernel void k(volatile global uint *word) {
    for (;;) {
        uint seen = word[0];
        if (!(seen & 1) && atomic_cmpxchg(word, seen, seen | 1) == seen) break;
    }
    word[1] += get_local_id(0);
    atomic_and(word, ~1u);
}
