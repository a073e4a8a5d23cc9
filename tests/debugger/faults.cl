kernel void overrun(global int *out, int n) {
    int id = get_global_id(0);
    int place = id + n;
    out[place] = id;
}

kernel void race(global int *out, int n) {
    local int total;
    if (get_local_id(0) == 2)
        total = n;
    if (get_local_id(0) == 5)
        out[0] = total;
}

kernel void stray(global int *out, int n) {
    if (get_local_id(0) < n)
        barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = 1;
}

kernel void hang(global int *out, int n) {
    uint left = get_global_id(0) == 70 ? 7 : 4;
    while (left != 0)
        left -= n;
    out[get_global_id(0)] = left;
}

kernel void say(global int *out, int n) {
    if (get_global_id(0) == 0)
        printf("started\n");
}
