//! A finalised command buffer: a fixed graph of tasks, which each submission copies into the scheduler's.

use std::sync::Arc;

use smallvec::SmallVec;
use weftcl_scheduler::{Dependency, NodeId};

use super::command::Task;
use super::observer::{Record, observer};
use super::operands::Held;
use super::watcher::Watcher;
use super::{Action, Command, EnqueueRequest, Queue, QueueFence, observed};
use crate::scheduler;

/// A merged run of commands ends at this expected time, so that it does not keep a thread from other work.
const LONGEST_RUN_NANOS: u64 = 1_000_000;
/// A merged run also ends at this many commands, which an update may have to copy.
const MAX_RUN_COMMANDS: usize = 64;

pub type Predecessors = SmallVec<[usize; 2]>;

/// A command, the queue it runs on, and the earlier steps it waits for.
#[derive(Clone)]
pub struct RecordedCommand {
    pub command: Command,
    pub queue: usize,
    pub predecessors: Predecessors,
    /// An observer's notes on the call that recorded it.
    pub site: Option<Record>,
}

impl RecordedCommand {
    /// Whether it needs a thread.
    pub fn has_work(&self) -> bool {
        self.command.size().units > 0
    }
}

/// The task that a recorded command went into, and its place there.
type TaskPosition = (usize, usize);

#[derive(Clone)]
pub struct ReplayPlan {
    steps: Vec<RecordedCommand>,
    /// The position of each recorded command.
    places: Vec<TaskPosition>,
    /// For each step, whether it may be the first that a thread takes.
    may_lead: Vec<bool>,
    /// The steps that no other waits for.
    last_steps: Vec<usize>,
}

impl ReplayPlan {
    pub fn new(mut steps: Vec<RecordedCommand>) -> ReplayPlan {
        drop_implied_edges(&mut steps);
        // An observer is told of each command.
        let (places, steps) = match observer() {
            Some(_) => ((0..steps.len()).map(|index| (index, 0)).collect(), steps),
            None => merge_runs(steps),
        };
        let successors = successor_counts(&steps);
        let last_steps = (0..steps.len()).filter(|&index| successors[index] == 0).collect();
        let (mut may_lead, mut implies_work) = (Vec::new(), Vec::<bool>::new());
        for step in &steps {
            let follows_work = step.predecessors.iter().any(|&earlier| implies_work[earlier]);
            may_lead.push(step.has_work() && !follows_work);
            implies_work.push(step.has_work() || follows_work);
        }
        ReplayPlan { steps, places, may_lead, last_steps }
    }

    /// Replaces a recorded command, and tells whether the plan is still as good as a new one.
    pub fn replace(&mut self, recorded: usize, new: Command) -> bool {
        let ((task, place), size) = (self.places[recorded], new.size());
        let step = &mut self.steps[task];
        let Action::Sequence { commands, nanos } = &mut step.command.action else {
            let had_work = step.has_work();
            step.command = new;
            return step.has_work() == had_work;
        };
        let old = std::mem::replace(&mut Arc::make_mut(commands)[place], new);
        *nanos = nanos.saturating_sub(old.size().nanos()).saturating_add(size.nanos());
        size.is_whole()
    }

    /// Enqueues the whole plan as one command of each queue.
    pub fn submit(&self, queues: &[Arc<Queue>], request: EnqueueRequest<'_>) {
        if let Some(observer) = observer() {
            return observed::submit(observer, &self.steps, queues, &request);
        }
        let job = |step: &RecordedCommand| Task::job(step.command.clone(), &queues[step.queue]);
        let watcher = |kind: fn(_) -> Watcher| request.event.cloned().map(kind);
        // A step that fails tells its own queue.
        let at_end = |kind| Watcher::of_end(kind, request.event, &queues[0], !request.wait_list.is_empty());
        scheduler().edit(|graph| {
            let (first, last) = if let [only] = &self.steps[..] {
                let node = graph.add(job(only), at_end(Watcher::Whole));
                (node, node)
            } else {
                let first = graph.add(None, watcher(Watcher::Ready));
                let mut nodes: Vec<NodeId> = Vec::with_capacity(self.steps.len());
                for (step, &may_lead) in self.steps.iter().zip(&self.may_lead) {
                    let node = graph.add(job(step), if may_lead { watcher(Watcher::Start) } else { None });
                    let predecessors = step.predecessors.iter().map(|&index| nodes[index]);
                    for earlier in predecessors.chain(step.predecessors.is_empty().then_some(first)) {
                        graph.link(earlier, node, Dependency::Result);
                    }
                    graph.start(node);
                    nodes.push(node);
                }
                let last = graph.add(None, at_end(Watcher::End));
                for earlier in self.last_steps.iter().map(|&index| nodes[index]).chain([first]) {
                    graph.link(earlier, last, Dependency::Result);
                }
                graph.start(last);
                (first, last)
            };
            for (index, queue) in queues.iter().enumerate() {
                if !queues[..index].iter().any(|earlier| Arc::ptr_eq(earlier, queue)) {
                    queue.append(graph, first, last, QueueFence::default());
                    if queues.len() > 1 {
                        queue.inherit_failure(graph, last);
                    }
                }
            }
            request.wait_list.iter().for_each(|earlier| earlier.precede(graph, first));
            request.event.iter().for_each(|event| event.attach(last));
            graph.start(first);
        });
    }
}

/// Drops each edge from a step that another predecessor of the same step is known to follow.
///
/// Steps are sorted into paths, in which each follows all before it. This takes linear time, and finds the usual cases:
/// sync points inside an in-order queue, and edges that skip over one step.
fn drop_implied_edges(steps: &mut [RecordedCommand]) {
    let mut chain_of: Vec<usize> = Vec::with_capacity(steps.len());
    let mut chain_ends: Vec<usize> = Vec::new();
    for index in 0..steps.len() {
        let mut kept = std::mem::take(&mut steps[index].predecessors);
        kept.sort_unstable_by_key(|&earlier| (chain_of[earlier], std::cmp::Reverse(earlier)));
        kept.dedup_by_key(|earlier| chain_of[*earlier]);
        if let Some(&latest) = kept.iter().max() {
            kept.retain(|earlier| steps[latest].predecessors.binary_search(earlier).is_err());
        }
        kept.sort_unstable();
        let continued = kept
            .iter()
            .rev()
            .map(|&earlier| (earlier, chain_of[earlier]))
            .find(|&(earlier, chain)| chain_ends[chain] == earlier);
        let chain = continued.map_or(chain_ends.len(), |(_, chain)| chain);
        chain_ends.resize(chain_ends.len().max(chain + 1), 0);
        chain_ends[chain] = index;
        chain_of.push(chain);
        steps[index].predecessors = kept;
    }
}

fn successor_counts(steps: &[RecordedCommand]) -> Vec<u32> {
    let mut counts = vec![0; steps.len()];
    steps.iter().flat_map(|step| &step.predecessors).for_each(|&earlier| counts[earlier] += 1);
    counts
}

struct MergedRun {
    commands: Vec<Command>,
    /// The expected time, or `None` if the run holds a command that several threads share.
    nanos: Option<u64>,
    queue: usize,
    predecessors: Predecessors,
}

/// Joins small commands that only wait for each other into one task.
fn merge_runs(steps: Vec<RecordedCommand>) -> (Vec<TaskPosition>, Vec<RecordedCommand>) {
    let successors = successor_counts(&steps);
    let mut chains: Vec<MergedRun> = Vec::new();
    let mut places: Vec<TaskPosition> = Vec::with_capacity(steps.len());
    for RecordedCommand { command, queue, predecessors, .. } in steps {
        let size = command.size();
        let nanos = size.is_whole().then(|| size.nanos());
        if let [earlier] = predecessors[..]
            && successors[earlier] == 1
            && let chain = &mut chains[places[earlier].0]
            && let Some(total) = chain.nanos.zip(nanos).map(|(so_far, own)| so_far.saturating_add(own))
            && chain.queue == queue
            && total <= LONGEST_RUN_NANOS
            && chain.commands.len() < MAX_RUN_COMMANDS
        {
            places.push((places[earlier].0, chain.commands.len()));
            chain.commands.push(command);
            chain.nanos = Some(total);
        } else {
            let predecessors = predecessors.iter().map(|&earlier| places[earlier].0).collect();
            places.push((chains.len(), 0));
            chains.push(MergedRun { commands: vec![command], nanos, queue, predecessors });
        }
    }
    let step = |MergedRun { mut commands, nanos, queue, predecessors }| {
        let command = match commands.len() {
            1 => commands.remove(0),
            _ => {
                let action = Action::Sequence { commands: commands.into(), nanos: nanos.unwrap_or(0) };
                Command { action, held: Held::default() }
            }
        };
        RecordedCommand { command, queue, predecessors, site: None }
    };
    (places, chains.into_iter().map(step).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(predecessors: &[&[usize]]) -> Vec<Vec<usize>> {
        let step = |list: &&[usize]| RecordedCommand {
            command: Command::marker(),
            queue: 0,
            predecessors: (*list).into(),
            site: None,
        };
        ReplayPlan::new(predecessors.iter().map(step).collect())
            .steps
            .iter()
            .map(|step| step.predecessors.to_vec())
            .collect()
    }

    #[test]
    fn a_chain_with_redundant_sync_points_is_one_task() {
        assert_eq!(plan(&[&[], &[0, 0], &[1, 0], &[2], &[3, 1, 0]]).len(), 1);
    }

    #[test]
    fn a_diamond_keeps_its_sides_apart() {
        assert_eq!(plan(&[&[], &[0], &[0], &[2], &[0, 1, 3]]), [vec![], vec![0], vec![0], vec![1, 2]]);
    }
}
