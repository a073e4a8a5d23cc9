//! Names the passes of code generation, for dumps and `WEFTCL_DISABLE_PASSES`.

weftcl_ir::declare_passes! {
    /// Replaces assumed values by constants, and computes the work-item ids.
    required SUBSTITUTE = "substitute";
    optional INLINE_IMAGES = "inline-images";
    optional INLINE_MATH = "inline-math";
    /// Only in a form that asks for it.
    required TILE = "tile";
    /// Makes each loop with a yield point count its iterations.
    required COUNT_YIELDS = "count-yields";
    /// Simplifies what the vectoriser has written.
    required VECTORISE = "vectorise";
    optional SLP = "slp";
    /// Gives the values that cross barriers their loads and stores.
    required CELLS = "cells";
    optional PREFETCH = "prefetch";
    optional PREFETCH_ROWS = "prefetch-rows";
    optional HOIST_CHECKS = "hoist-checks";
    optional MERGE_CHECKS = "merge-checks";
    required EXPAND = "expand";
    optional SPLIT_PAIRS = "split-pairs";
    optional REASSOCIATE = "reassociate";
    optional BRANCH_SELECTS = "branch-selects";
    required MULHI_WORKAROUND = "mulhi-workaround";
}
