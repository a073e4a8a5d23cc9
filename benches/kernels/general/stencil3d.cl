// A seven-point stencil on a cube, with a border that is left alone.
// global: 128 128 128
// args: out:f32:2097152 in:f32:2097152 int:128
kernel void run(global float *next, global const float *now, int n) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), at = (z * n + y) * n + x;
    if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) return;
    next[at] = 0.4f * now[at] + 0.1f * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n] + now[at - n * n] + now[at + n * n]);
}
