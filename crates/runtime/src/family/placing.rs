//! Puts a member of a family into the graph.
//!
//! A launch is complete when its children are. If anybody can tell, it gets an empty *end* node for that, besides the one
//! that runs it. Otherwise its children count towards the end of its nearest ancestor that has one.

use std::sync::Arc;

use weftcl_scheduler::{Dependency, NodeId};

use super::Family;
use crate::command::Task;
use crate::observed::Placer;
use crate::observer::{Kinship, Record, observer};
use crate::watcher::Watcher;
use crate::{Command, EnqueueRequest, GraphEditor};

/// Predecessors go before `first`, and successors after `last`.
#[derive(Clone)]
pub struct Step {
    first: NodeId,
    last: NodeId,
    pub record: Option<Record>,
}

pub struct Position {
    pub run: Step,
    /// What waits for its children.
    end: Step,
}

pub struct Placement<'a, 'g> {
    pub family: &'a Family,
    pub graph: &'a mut GraphEditor<'g>,
    pub request: &'a EnqueueRequest<'a>,
    /// The host's launch has none.
    pub parent: Option<&'a Position>,
}

impl Placement<'_, '_> {
    pub fn add(mut self, command: Command) {
        let (queue, parent, member) = (&self.family.queue, self.parent, command.held.member.clone());
        let EnqueueRequest { event, wait_list, fence, .. } = *self.request;
        let has_end = command.enqueues() && (parent.is_none() || event.is_some());
        let parent_record = parent.and_then(|parent| parent.run.record.as_ref());
        let mut after =
            Vec::from_iter(wait_list.iter().filter_map(|event| event.record()).chain(parent_record).cloned());
        if parent.is_none() && observer().is_some() {
            after.extend(queue.history.lock().predecessors(fence));
        }
        let watcher = event.cloned().map(if has_end { Watcher::Parent } else { Watcher::Whole });
        let run = self.place(command, parent_record.map(Kinship::ChildOf), after, watcher);
        let mut end = run.clone();
        if has_end {
            let watcher = Watcher::of_end(Watcher::End, event, queue, true);
            let kinship = run.record.as_ref().map(Kinship::EndOf);
            end = self.place(Command::marker(), kinship, Vec::from_iter(run.record.clone()), watcher);
            self.graph.link(run.last, end.first, Dependency::Result);
            self.graph.start(end.first);
        }
        self.connect(&run, &end);
        wait_list.iter().for_each(|earlier| earlier.precede(self.graph, run.first));
        if let Some(event) = event {
            event.attach_late(self.graph, end.last);
            end.record.iter().for_each(|record| event.attach_record(record.clone()));
        }
        let (first, end) = (run.first, parent.filter(|_| !has_end).map_or(end, |parent| parent.end.clone()));
        member.inspect(|member| _ = member.position.set(Position { run, end }));
        self.graph.start(first);
    }

    /// Orders the member in its host's queue, or between its parent's two nodes.
    fn connect(&mut self, run: &Step, end: &Step) {
        let (queue, fence, observed) =
            (&self.family.queue, self.request.fence, observer().zip(end.record.as_ref()));
        let Some(parent) = self.parent else {
            observed.inspect(|&(observer, record)| {
                queue.history.lock().push(observer, record, queue.is_in_order())
            });
            return queue.append(self.graph, run.first, end.last, fence);
        };
        self.graph.link(parent.run.last, run.first, Dependency::Result);
        self.graph.link(end.last, parent.end.first, Dependency::Result);
        if let Some(((observer, own), parents)) = observed.zip(parent.end.record.as_ref()) {
            observer.follows(parents, own);
        }
    }

    fn place(
        &mut self,
        command: Command,
        kinship: Option<Kinship<'_>>,
        after: Vec<Record>,
        watcher: Option<Watcher>,
    ) -> Step {
        let (queue, request): (&Arc<_>, _) = (&self.family.queue, self.request);
        let Some((observer, site)) = observer().zip(self.family.site.as_ref()) else {
            let node = self.graph.add(Task::job(command, queue), watcher);
            return Step { first: node, last: node, record: None };
        };
        let wait_list = if kinship.is_none() { request.wait_list } else { &[] };
        let placed = Placer { observer, graph: self.graph, request, site, wait_list, kinship }.place(
            (queue, command, None),
            after,
            watcher,
        );
        Step { first: placed.first, last: placed.last, record: Some(placed.record) }
    }
}
