//! buffer int 0*2 => 1 0x04030201
typedef struct { int v[100]; } Big;
typedef union { struct { char tag; int value; } tagged; uchar bytes[8]; } Overlay;

int read_after_write(Big copy, Big *original) {
    original->v[99] = 2;
    return copy.v[99];
}

kernel void k(global int *out) {
    Big big = {{[99] = 1}};
    out[0] = read_after_write(big, &big);
    Overlay first, second;
    for (int i = 0; i < 8; i++) first.bytes[i] = i + 1;
    second = first;
    out[1] = as_int(vload4(0, second.bytes));
}
