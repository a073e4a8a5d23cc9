//! global 4
//! buffer int 0*4 => 2 11 20 29
//! buffer int 0..12
//! after coalesce: : i32, v
typedef struct { int x, y, z; } Point;
kernel void k(global int *out, global const Point *points) {
    global const Point *own = points + get_global_id(0);
    out[get_global_id(0)] = own->z + own->x + own->y - 1;
}
