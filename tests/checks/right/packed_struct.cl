//! global 64
//! buffer int 0*1024
typedef struct __attribute__((packed)) { char tag; int count; float4 place; } item;
kernel void k(global item *items) {
    global item *own = &items[get_global_id(0)];
    own->place += own->count;
    item it = {0};
    it.count = own->count;
    *own = it;
}
