// Bytes: blends each RGBA pixel with its own grey.
// global: 4194304
// args: out:u32:4194304 in:u32:4194304
kernel void run(global uchar4 *out, global const uchar4 *in) {
    uchar4 pixel = in[get_global_id(0)];
    uchar grey = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
    out[get_global_id(0)] = (uchar4)(hadd(pixel.xyz, (uchar3)grey), pixel.w);
}
