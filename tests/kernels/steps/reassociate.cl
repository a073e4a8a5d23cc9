// The constant joins the first term while the products are under way, in a form that LLVM leaves there.
//! global 8
//! width 8
//! assume structure
//! buffer uint 1*8 => 20127 ...
//! after reassociate: i32x8 = Splat 12345
kernel void k(global uint *cells) {
    uint x = cells[get_global_id(0)] ^ 7;
    cells[get_global_id(0)] = x + x * x * x * x * x + 12345;
}
