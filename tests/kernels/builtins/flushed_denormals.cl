// Denormal operands and results count as zero, also in a routine. A denormal half is a normal float, and stays.
//! options -cl-denorms-are-zero
//! global 2
//! buffer float 1e-40 1e-30
//! buffer double 1e-310 1e-300
//! buffer float 0*8 => 0 0 0 1 1e-30 0 1 1
//! buffer int 0*2 => 1 0
//! buffer ushort 1 1
kernel void k(global float *in, global double *wide, global float4 *out, global int *is_infinite, global half *least) {
    size_t id = get_global_id(0);
    float x = in[id];
    out[id] = (float4)(x + x - x, x * 1e-10f, x > 0, vload_half(id, least) * 0x1p24f);
    is_infinite[id] = isinf(log(wide[id]));
}
