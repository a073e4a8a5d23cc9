//! Keeps the analyses of a function's control flow from one pass to the next.
//!
//! They depend only on which blocks lead to which. The cache stores those edges and compares them on each request,
//! so no pass has to report a change, and none can get a stale result.

use std::sync::{Arc, Mutex, OnceLock};

use cranelift_entity::packed_option::PackedOption;

use super::{LoopNest, Loops, Schedule};
use crate::{Block, BlockData, Cfg, Dialect, Dominators, Ssa};

#[derive(Default)]
pub struct AnalysisCache(Mutex<Option<Arc<ControlFlow>>>);

/// The analyses of one graph. All but the first are made when they are asked for.
struct ControlFlow {
    successors: Vec<Successors>,
    cfg: Arc<Cfg>,
    dominators: OnceLock<Arc<Dominators>>,
    loop_nest: OnceLock<Arc<LoopNest>>,
    schedule: OnceLock<Arc<Schedule>>,
}

type Successors = [PackedOption<Block>; 2];

fn successors(block: &BlockData) -> Successors {
    let edges = block.terminator.edges();
    [0, 1].map(|index| edges.get(index).map(|edge| edge.target).into())
}

impl ControlFlow {
    fn dominators(&self) -> Arc<Dominators> {
        self.dominators.get_or_init(|| Arc::new(Dominators::new(&self.cfg))).clone()
    }

    fn loop_nest(&self) -> Arc<LoopNest> {
        let make = || {
            let (cfg, dominators) = (self.cfg.clone(), self.dominators());
            Arc::new(LoopNest { loops: Loops::new(&cfg, &dominators), cfg, dominators })
        };
        self.loop_nest.get_or_init(make).clone()
    }
}

impl<O: Dialect> Ssa<O> {
    /// The reachable blocks in order, and their predecessors.
    pub fn cfg(&self) -> Arc<Cfg> {
        self.control_flow().cfg.clone()
    }

    pub fn dominators(&self) -> Arc<Dominators> {
        self.control_flow().dominators()
    }

    /// The function must be reducible.
    pub fn loop_nest(&self) -> Arc<LoopNest> {
        self.control_flow().loop_nest()
    }

    /// The function's loops must be canonical.
    pub fn schedule(&self) -> Arc<Schedule> {
        let flow = self.control_flow();
        flow.schedule.get_or_init(|| Arc::new(Schedule::new(flow.loop_nest()))).clone()
    }

    fn control_flow(&self) -> Arc<ControlFlow> {
        let edges = || self.blocks.values().map(successors);
        // Threads share finished functions, and after a fork the lock may never be released.
        let mut cached = self.analyses.0.try_lock().ok();
        let known = cached.as_deref().and_then(Option::as_ref);
        if let Some(flow) = known.filter(|flow| edges().eq(flow.successors.iter().copied())) {
            return flow.clone();
        }
        let (cfg, (dominators, loop_nest, schedule)) = (Arc::new(Cfg::new(self)), Default::default());
        let flow =
            Arc::new(ControlFlow { successors: edges().collect(), cfg, dominators, loop_nest, schedule });
        if let Some(cached) = &mut cached {
            **cached = Some(flow.clone());
        }
        flow
    }
}

impl Clone for AnalysisCache {
    fn clone(&self) -> AnalysisCache {
        AnalysisCache(Mutex::new(self.0.try_lock().ok().and_then(|cached| cached.clone())))
    }
}

impl std::fmt::Debug for AnalysisCache {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("AnalysisCache")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Function};

    #[test]
    fn an_analysis_is_kept_until_an_edge_changes() {
        let mut function = Function::new("f", &[], &[]);
        let (entry, next) = (function.entry(), function.add_block(&[]));
        let before = function.schedule();
        Builder::new(&mut function, entry).mark_rare();
        assert!(Arc::ptr_eq(&before, &function.schedule()));
        Builder::new(&mut function, entry).jump(next, &[]);
        assert_eq!(function.schedule().order, [entry, next]);
    }
}
