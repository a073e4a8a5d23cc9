//! global 4
//! buffer int 1 3 20 200 => 4 3 2 0
//! no-ir i8
kernel void k(global int *cells) {
    int own = cells[get_global_id(0)], steps = 0;
    while (steps < 4 && own < 100) own *= 4, steps++;
    cells[get_global_id(0)] = steps;
}
