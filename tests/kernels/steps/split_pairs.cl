//! global 2
//! width 2
//! buffer int 0 1 => 2 0
//! buffer int 4 7 1
//! gone split-pairs: i32x2 = Xor
kernel void k(global int *places, global const int *next) {
    int place = places[get_global_id(0)];
    for (int step = 0; step < 101; step++) place = next[place] ^ (place == 2 ? 1 : 5);
    places[get_global_id(0)] = place;
}
