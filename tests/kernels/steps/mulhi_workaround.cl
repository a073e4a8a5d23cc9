// The top of a negative product is all ones, also where both factors are known to be short.
//! global 32
//! width 16
//! buffer short -30000*32 => -573 ...
//! buffer short 20000*32 => -1 ...
//! after mulhi-workaround: i64 = HiddenZero
//! after mulhi-workaround: i32 = HiddenZero
kernel void k(global short *left, global short *right) {
    short a = left[get_global_id(0)], b = right[get_global_id(0)];
    left[get_global_id(0)] = (long)a * b >> 20;
    right[get_global_id(0)] = mul_hi((int)a, (int)b);
}
