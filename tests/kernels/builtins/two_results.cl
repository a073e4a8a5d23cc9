//! global 4
//! buffer float -1e-20 6.5 -inf 0x00000001
//! buffer float 0*16 => 0.99999994 -1 -1e-20 -0.73786974 0.5 6 0.5 0.8125 -0.0 -inf -0.0 -inf 1e-45 0 1e-45 0.5
//! buffer int 0*4 => -66 3 0 -148
kernel void k(global float *in, global float4 *out, global int *exponents) {
    size_t id = get_global_id(0);
    float whole, unused, x = in[id], part = fract(x, &whole);
    out[id] = (float4)(part, whole, modf(x, &unused), frexp(x, &exponents[id]));
}
