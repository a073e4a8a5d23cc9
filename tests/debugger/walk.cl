int square(int x) {
    int result = x * x;
    return result;
}

void share(local int *tile, int value) {
    tile[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel void walk(global int *out, int bias) {
    local int tile[8];
    int id = get_global_id(0);
    int sum = bias;
    for (int i = 0; i < id % 4; i++) {
        sum += square(i + 1);
    }
    share(tile, sum);
    out[id] = tile[7 - get_local_id(0)];
}

kernel void bump(global int *out, int bias) {
    out[(get_global_id(0) * 5) % 32] += bias;
    if (get_local_id(0) == 0)
        printf("group %d\n", (int)get_group_id(0));
}

kernel void wide(global int *out) {
    local int tile[1024];
    int mine = 2 * get_global_id(0);
    tile[get_local_id(0)] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[1023 - get_local_id(0)];
}
