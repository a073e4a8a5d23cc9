// The function is too large to inline for each of its calls, but knows which buffer it was given.
//! buffer uint 0 0 => 0 0
//! buffer uint 5 5 => 5 5
//! fault at offset 8 of argument 0
//! fault at offset 8 of argument 1
//! ir Call
#define TWICE(step) step step
void spoil(global uint *cells, uint x) {
    TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(x = x * x + 1;)))))))))
    cells[2] = x;
}
kernel void k(global uint *a, global uint *b) {
    TWICE(TWICE(TWICE(TWICE(spoil(a, b[0]); spoil(b, a[0]);))))
}
