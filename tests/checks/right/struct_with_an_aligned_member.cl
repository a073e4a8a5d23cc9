//! global 64
//! buffer unwritten int 0*1024
typedef struct { int first; int second __attribute__((aligned(32))); } item;
kernel void k(global item *out) {
    item it;
    it.first = it.second = 1;
    out[get_global_id(0)] = it;
}
