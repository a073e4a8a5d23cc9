//! error kernel k: the sub-group size 3 is none of the device's: [4, 8, 16, 32, 64]
__attribute__((intel_reqd_sub_group_size(3))) kernel void k(global int *out) {}
