// Native code keeps these vectors whole. The last work-item's last load is outside.
//! global 3
//! buffer float 0*48 => 11*16 14..30 12 14 16 18 20 22 24 26 28 30 32 34 36 38 40 42
//! buffer float 1*16 2*16 3*16 0..16
//! buffer float 0*3 => 11 17 18
//! value int 3
//! fault argument 1 in
kernel void k(global float16 *out, global const float16 *in, global float *picked, int count) {
    size_t id = get_global_id(0);
    float16 sum = 0;
    for (int i = 0; i < count; i++) sum = in[id + i] + sum * 2;
    out[id] = sum;
    picked[id] = sum.s3;
}
