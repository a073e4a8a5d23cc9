// Insertion sort of a private array, whose indices depend on the data.
// global: 262144
// args: out:f32:262144 in:f32:262160 int:11
kernel void run(global float *out, global const float *in, int window) {
    float sorted[16];
    for (int i = 0; i < window; i++) {
        float value = in[get_global_id(0) + i];
        int at = i;
        for (; at > 0 && sorted[at - 1] > value; at--) sorted[at] = sorted[at - 1];
        sorted[at] = value;
    }
    out[get_global_id(0)] = sorted[window / 2];
}
