//! global 64
//! buffer unwritten int 0*1024
//! buffer unwritten int 0*1024
typedef struct { char tag; double weight; short size; float3 place; } item;
typedef struct { item items[2]; char last; } pair;
item make(int i) {
    item it;
    it.tag = 1, it.weight = i, it.size = 2, it.place.x = it.place.y = it.place.z = 3;
    return it;
}
kernel void k(global item *out, global pair *pairs) {
    local item shared[64];
    int i = get_local_id(0);
    shared[i] = make(i);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = shared[63 - i];
    pair both;
    both.items[0] = out[i], both.items[1] = make(0), both.last = 0;
    if (i == 0) pairs[0] = both, pairs[1] = pairs[0];
}
