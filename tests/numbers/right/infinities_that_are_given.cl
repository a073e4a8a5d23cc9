//! buffer float 1 2
kernel void k(global float *p) {
    float least = fmin(INFINITY, p[0]);
    p[1] = p[1] * -INFINITY + nan(0u) + least;
}
