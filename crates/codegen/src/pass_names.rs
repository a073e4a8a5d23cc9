//! The passes of code generation, by the names with which dumps and `WEFTCL_DISABLE_PASSES` choose them.

weftcl_ir::declare_passes! {
    /// Puts in what is assumed, and computes the ids.
    required SUBSTITUTE = "substitute";
    optional INLINE_IMAGES = "inline-images";
    optional INLINE_MATH = "inline-math";
    /// Makes each loop with a yield point count its iterations.
    required COUNT_YIELDS = "count-yields";
    /// Simplifies what the vectoriser has written.
    required VECTORISE = "vectorise";
    optional SLP = "slp";
    optional SCHEDULE = "schedule";
    optional PREFETCH = "prefetch";
    optional PREFETCH_ATOMICS = "prefetch-atomics";
    optional VECTOR_MINMAX = "vector-minmax";
    optional HOIST_CHECKS = "hoist-checks";
    optional MERGE_CHECKS = "merge-checks";
    required EXPAND = "expand";
    optional SPLIT_PAIRS = "split-pairs";
    optional REASSOCIATE = "reassociate";
    required MULHI_WORKAROUND = "mulhi-workaround";
}
