//! Lets a thread that has run a chunk of one job go on with the chunks of later jobs that were waiting for it.
//!
//! This is only an optimisation. The graph and all statuses stay as they are, and chunks that do not run ahead run once
//! their job is ready.

use std::cell::Cell;
use std::ops::Range;

use super::chunks::Chunks;
use super::job::{Job, TURN_NANOS, Work};
use crate::window::{AccessWindow, Obstacle};

/// A chunk that waits for more chunks of one job than this would not find their data in a cache.
const MAX_SPREAD: u64 = 64;

/// Jobs in an order that the graph allows, with all their unfinished predecessors among them. The first is running.
pub struct Chain<'a, W> {
    members: Vec<ChainMember<'a, W>>,
    nanos_ahead: Cell<u64>,
}

struct ChainMember<'a, W> {
    job: &'a Job<W>,
    /// `None` if the job does not run ahead, and only holds back the chunks that conflict with it.
    chunks: Option<&'a Chunks>,
    /// The conflicts with earlier members, the nearest first.
    waits: Vec<Conflict>,
    /// The conflicts with later members.
    releases: Vec<Conflict>,
}

/// Two access windows that may overlap, of which at least one writes.
struct Conflict {
    other: usize,
    own_window: AccessWindow,
    other_window: AccessWindow,
}

impl Conflict {
    /// Returns which of the other member's `count` chunks conflict with `chunk`, or `None` if they are too many.
    fn conflicting_chunks(&self, chunk: u64, count: u64) -> Option<Range<u64>> {
        let met = self.other_window.chunks_touching(&self.own_window.bytes_of(chunk), count);
        (met.end <= met.start + MAX_SPREAD).then_some(met)
    }
}

impl<'a, W: Work> Chain<'a, W> {
    /// Gives nothing if no job could run ahead of the first.
    pub fn new(jobs: impl Iterator<Item = &'a Job<W>>) -> Option<Chain<'a, W>> {
        let (mut chain, mut windows) =
            (Chain { members: Vec::new(), nanos_ahead: Cell::new(0) }, Vec::<Vec<AccessWindow>>::new());
        for job in jobs {
            // Nothing may overtake work that could touch anything.
            let Ok(access_set) = job.access_set().inspect_err(|&obstacle| job.work.note_obstacle(obstacle))
            else {
                break;
            };
            let mut waits = Vec::new();
            for (other, earlier) in windows.iter().enumerate().rev() {
                for own in &access_set.windows {
                    let clashing = earlier.iter().filter(|window| window.clashes_with(own));
                    waits.extend(clashing.map(|it| Conflict {
                        other,
                        own_window: own.clone(),
                        other_window: it.clone(),
                    }));
                }
            }
            let chunks = match access_set.is_watched && !windows.is_empty() {
                true => Err(Obstacle::Watched),
                false => job.chunks().and_then(|chunks| chain.check_start(chunks, &waits)),
            };
            let chunks = chunks.inspect_err(|&obstacle| job.work.note_obstacle(obstacle)).ok();
            for Conflict { other, own_window, other_window } in waits.iter().filter(|_| chunks.is_some()) {
                let (own_window, other_window) = (other_window.clone(), own_window.clone());
                chain.members[*other].releases.push(Conflict {
                    other: windows.len(),
                    own_window,
                    other_window,
                });
            }
            chain.members.push(ChainMember { job, chunks, waits, releases: Vec::new() });
            windows.push(access_set.windows.clone());
        }
        let (first, others) = chain.members.split_first()?;
        (first.chunks.is_some() && others.iter().any(|member| member.chunks.is_some())).then_some(chain)
    }

    /// Judges by the middle chunk whether a new member could start before an earlier one has ended.
    fn check_start(&self, chunks: &'a Chunks, waits: &[Conflict]) -> Result<&'a Chunks, Obstacle> {
        for clash in waits {
            let count = self.members[clash.other].chunks.map_or(1, |chunks| chunks.count);
            match clash.conflicting_chunks(chunks.count / 2, count) {
                Some(met) if met.is_empty() || met.end - met.start < count => {}
                _ if count == 1 => return Err(Obstacle::FollowsWhole),
                _ => return Err(Obstacle::WideClash),
            }
        }
        Ok(chunks)
    }

    /// Runs a chunk of the first job and all chunks that it unblocks. Returns their expected time.
    pub fn run_some(&self, home: &mut usize) -> Option<u64> {
        let (job, chunks) = (self.members[0].job, self.members[0].chunks?);
        let chunk = job.take_chunk(chunks, home)?;
        let mut pass = Cascade { chain: self, ended: Vec::new(), nanos: 0 };
        pass.run(0, chunks, chunk);
        pass.follow_releases();
        // A job that waits for no other keeps pace with the first.
        for (index, member) in self.members.iter().enumerate().skip(1) {
            let beside = |chunk: u64| chunk * member.chunks.map_or(0, |own| own.count) / chunks.count;
            pass.try_chunks(index, beside(chunk)..beside(chunk + 1).min(beside(chunk) + MAX_SPREAD));
            pass.follow_releases();
        }
        Some(pass.nanos)
    }

    /// The expected time of all chunks that have run ahead.
    pub fn nanos_ahead(&self) -> u64 {
        self.nanos_ahead.get()
    }

    fn may_run(&self, member: &ChainMember<'a, W>, chunk: u64) -> bool {
        member.waits.iter().all(|clash| match self.members[clash.other].chunks {
            Some(earlier) => {
                clash.conflicting_chunks(chunk, earlier.count).is_some_and(|met| earlier.are_done(met))
            }
            None => !AccessWindow::stationary(clash.own_window.bytes_of(chunk), true)
                .clashes_with(&clash.other_window),
        })
    }
}

/// Runs the chunks that one chunk of the first job unblocks, directly or not.
struct Cascade<'c, 'a, W> {
    chain: &'c Chain<'a, W>,
    /// A stack of finished (member, chunk) pairs. The newest is followed first, while its data is in the cache.
    ended: Vec<(usize, u64)>,
    nanos: u64,
}

impl<W: Work> Cascade<'_, '_, W> {
    fn run(&mut self, index: usize, chunks: &Chunks, chunk: u64) {
        if let Some(nanos) = self.chain.members[index].job.run_chunks(chunks, chunk..chunk + 1) {
            self.ended.push((index, chunk));
            self.nanos += nanos;
            self.chain.nanos_ahead.update(|ahead| ahead + if index > 0 { nanos } else { 0 });
        }
    }

    fn try_chunks(&mut self, index: usize, candidates: Range<u64>) {
        let member = &self.chain.members[index];
        let Some(chunks) = member.chunks else { return };
        for chunk in candidates {
            let has_time = self.nanos < 8 * TURN_NANOS;
            if has_time && chunks.is_free(chunk) && self.chain.may_run(member, chunk) && chunks.take(chunk) {
                self.run(index, chunks, chunk);
            }
        }
    }

    fn follow_releases(&mut self) {
        let members = &self.chain.members;
        while let Some((index, chunk)) = self.ended.pop() {
            for clash in &members[index].releases {
                let count = members[clash.other].chunks.map_or(0, |chunks| chunks.count);
                self.try_chunks(clash.other, clash.conflicting_chunks(chunk, count).unwrap_or_default());
            }
        }
    }
}
