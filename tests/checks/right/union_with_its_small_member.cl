//! global 64
//! buffer unwritten int 0*1024
typedef struct { int kind; union { char letter; int numbers[4]; double real; } value; } item;
kernel void k(global item *out) {
    item it;
    it.kind = 0, it.value.letter = 'a';
    out[get_global_id(0)] = it;
}
