// The calls are beyond the budget for inlining, but each would move more values than its body has instructions.
//! buffer uint 1 1 => 2049 1
//! no-ir Call(
uint16 stirred(uint16 x, uint16 y) { return (x + y) ^ y; }
#define FOUR(step) step step step step

kernel void k(global uint *cells) {
    uint16 x = cells[0], y = cells[1];
    FOUR(FOUR(FOUR(FOUR(FOUR(x = stirred(x, y);)))))
    cells[0] = x.s0;
}
