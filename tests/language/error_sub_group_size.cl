// error: kernel k: the device's only sub-group size is 16
__attribute__((intel_reqd_sub_group_size(3))) kernel void k(global int *out) {}
