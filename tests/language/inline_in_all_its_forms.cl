//! buffer int 0..256 => 2 30 4 5 ?
// Each unit calls its own inline function, whatever portable headers do to the word.
#undef inline
inline int own(int x) { return 2 * x; }
extern inline int shared(int x) { return x + 1; }
inline __attribute__((noinline)) int apart(int x) { return x; }
int other(int), through(int);
kernel void k(global int *out) { out[0] = own(out[1]), out[1] = other(out[3]), out[2] = through(3), out[3] = apart(5); }
//! unit
inline int own(int x) { return 10 * x; }
int shared(int);
int other(int x) { return own(x); }
int through(int x) { return shared(x); }
