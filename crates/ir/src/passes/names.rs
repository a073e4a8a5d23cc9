//! Names the passes on the scalar IR, for tests and `WEFTCL_DISABLE_PASSES`.

crate::declare_passes! {
    /// Gives a cycle with several entries one header.
    required REDUCIBLE = "reducible";
    /// Turns private variables into SSA values.
    optional PROMOTE = "promote";
    /// Folds constants and branches, merges equal values and drops dead code.
    required SIMPLIFY = "simplify";
    /// Applies algebraic identities while the code is simplified.
    optional ALGEBRA = "algebra";
    optional INLINE = "inline";
    /// Inlines the functions that have a barrier or a yield point.
    required INLINE_BARRIERS = "inline-barriers";
    optional UNROLL = "unroll";
    optional BOOL_PARAMS = "bool-params";
    optional IF_CONVERT = "if-convert";
    optional CAS_UPDATES = "cas-updates";
    required YIELD_POINTS = "yield-points";
    required REGROUP = "regroup";
    optional SINGLE_ITEM = "single-item";
    optional SPLIT_POINTERS = "split-pointers";
    optional POINTER_OFFSETS = "pointer-offsets";
    optional INTERLEAVE = "interleave";
    optional LOOP_ARRAYS = "loop-arrays";
    optional VALUE_RANGES = "value-ranges";
    optional HOIST = "hoist";
    required INSTRUMENT = "instrument";
    optional STORE_FORWARDING = "store-forwarding";
    optional SCALAR_PROMOTION = "scalar-promotion";
    optional COALESCE = "coalesce";
    optional MERGE_ARMS = "merge-arms";
    optional UNSWITCH = "unswitch";
    optional UNROLL_LOADS = "unroll-loads";
    optional WIDEN_ACCESSES = "widen-accesses";
}
