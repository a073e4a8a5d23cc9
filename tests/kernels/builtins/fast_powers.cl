// The short formula keeps the sign of an odd power, and the powers of zero.
//! options -cl-fast-relaxed-math
//! global 6
//! buffer float -2 -2 0 0 4 -8
//! buffer float 3 2 0 5 0.5 -1 => -8 4 1 0 2 -0.125
//! no-ir Pow
kernel void k(global const float *base, global float *exponent) {
    size_t id = get_global_id(0);
    exponent[id] = pow(base[id], exponent[id]);
}
