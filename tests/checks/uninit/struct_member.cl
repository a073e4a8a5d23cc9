//! global 64
//! buffer int 0*1024
typedef struct { char tag; int count; short size; } item;
kernel void k(global item *out) {
    item it;
    it.tag = 1, it.size = 2;
#ifdef FIXED
    it.count = 3;
#endif
    out[get_global_id(0)] = it;
}
