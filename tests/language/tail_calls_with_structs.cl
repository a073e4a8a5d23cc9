//! buffer int 0..256 => 55 10 ?
// Each call has its own copies, also where one argument becomes another.
typedef struct { int value, steps[3]; } Term;
Term fibonacci(Term next, Term now, int n) {
    if (!n) return now;
    return fibonacci((Term){next.value + now.value, {next.steps[0] + 1}}, next, n - 1);
}
kernel void k(global int *out) {
    Term last = fibonacci((Term){1, {1}}, (Term){0}, out[10]);
    out[0] = last.value, out[1] = last.steps[0];
}
