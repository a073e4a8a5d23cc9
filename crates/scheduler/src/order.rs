//! The edges that a queue adds to the graph. Each command costs a constant number of them.

use super::agenda::Editor;
use super::graph::{Dependency, NodeId};
use super::job::Work;

/// How a command is ordered against the others of an out-of-order queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueFence {
    pub waits_for_earlier: bool,
    pub holds_later: bool,
}

pub struct QueueOrder {
    is_in_order: bool,
    /// Every new command waits for this one. In an in-order queue it is simply the last.
    barrier: Option<NodeId>,
    /// An empty node that waits for all commands so far, and that nothing waits for yet.
    collector: Option<NodeId>,
}

impl QueueOrder {
    pub fn new(is_in_order: bool) -> QueueOrder {
        QueueOrder { is_in_order, barrier: None, collector: None }
    }

    /// Puts a command, which spans the nodes from `first` to `last`, at the end of the queue.
    pub fn append<W: Work>(
        &mut self,
        graph: &mut Editor<'_, W>,
        first: NodeId,
        last: NodeId,
        fence: QueueFence,
    ) {
        if let Some(barrier) = self.barrier {
            graph.link(barrier, first, Dependency::Order);
        }
        if self.is_in_order || fence.holds_later {
            self.barrier = Some(last);
        }
        if !self.is_in_order {
            if let Some(earlier) = self.collector.take_if(|_| fence.waits_for_earlier) {
                graph.link(earlier, first, Dependency::Order);
            }
            self.collect(graph, last);
        }
    }

    /// A node that ends when all commands so far have, and that later commands do not delay.
    pub fn end<W: Work>(&mut self, graph: &mut Editor<'_, W>) -> Option<NodeId> {
        if self.is_in_order {
            return self.barrier;
        }
        let earlier = self.collector.take().filter(|&earlier| graph.is_pending(earlier))?;
        self.collect(graph, earlier);
        Some(earlier)
    }

    fn collect<W: Work>(&mut self, graph: &mut Editor<'_, W>, node: NodeId) {
        if let Some(collector) = self.collector.filter(|&collector| graph.is_pending(collector)) {
            graph.link(node, collector, Dependency::Order);
        } else {
            let collector = graph.add(None, None);
            graph.link(node, collector, Dependency::Order);
            graph.start(collector);
            self.collector = Some(collector);
        }
    }
}
