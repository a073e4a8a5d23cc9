//! Which commands may run chunk by chunk beside their neighbours in the graph, and in chunks of what size.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use weftcl_host::config::{Checks, Topic, log, logs, settings};
use weftcl_host::os::PerProcess;
use weftcl_scheduler::{AccessSet, Obstacle, Partitioning};

use super::{Action, Command, Queue, Transfer, machine};

/// With fewer chunks for each thread, their own caches hold the data anyway.
const FEWEST_CHUNKS_PER_THREAD: u64 = 4;
/// The access analysis visits each chunk, so beyond this count chunks become larger instead.
const MOST_CHUNKS_PER_THREAD: u64 = 1024;
/// A chunk that takes longer gains nothing from a cache, and would keep its thread from other commands.
const LONGEST_CHUNK_NANOS: u64 = 1_000_000;

impl Action {
    fn undeclared(&self) -> &Action {
        if let Action::Declared(declared) = self { &declared.0 } else { self }
    }
}

impl Command {
    pub(super) fn chunk_bytes(&self, queue: &Queue) -> Result<u64, Obstacle> {
        if self.held.member.is_some() { Err(Obstacle::Opaque) } else { chunk_bytes(queue) }
    }

    pub(super) fn partitioning(&self, queue: &Queue) -> Partitioning {
        let threads = queue.route.threads(machine().threads);
        let is_ordered = matches!(self.action.undeclared(), Action::Launch(launch) if launch.is_ordered());
        Partitioning { threads, is_ordered }
    }

    pub(super) fn units_per_chunk(&self, queue: &Queue, threads: u64) -> Result<u64, Obstacle> {
        let (bytes, size) = (self.chunk_bytes(queue)?, self.size());
        let fewest = size.units.div_ceil(MOST_CHUNKS_PER_THREAD * threads);
        let units_in = |bytes: u64| match self.action.undeclared() {
            Action::Transfer(_) => Ok(Transfer::units_in(bytes).max(fewest)),
            Action::Launch(launch) => launch.units_per_chunk(bytes, fewest),
            _ => Err(Obstacle::Opaque),
        };
        let longest = if settings().has_usual_chunks() { LONGEST_CHUNK_NANOS } else { u64::MAX };
        let checked = |units: u64| match units.saturating_mul(size.nanos_per_unit) {
            _ if size.units / units < FEWEST_CHUNKS_PER_THREAD * threads => Err(Obstacle::Small),
            nanos if nanos > longest => Err(Obstacle::Computes),
            _ => Ok(units),
        };
        checked(units_in(bytes)?).or_else(|_| checked(units_in(bytes.div_ceil(4))?))
    }

    pub(super) fn access_set(&self, queue: &Queue, units_per_chunk: u64) -> Result<AccessSet, Obstacle> {
        self.chunk_bytes(queue)?;
        let windows = match self.action.undeclared() {
            Action::Nothing => Vec::new(),
            Action::Transfer(transfer) => transfer.windows(units_per_chunk),
            Action::Launch(launch) => launch.windows(units_per_chunk)?,
            _ => return Err(Obstacle::Opaque),
        };
        let is_watched = windows.iter().any(|window| window.is_write && self.held.is_watchable(window));
        Ok(AccessSet { windows, is_watched })
    }

    /// Logs why the command runs whole. Each distinct message appears once.
    pub(super) fn log_obstacle(&self, obstacle: Obstacle) {
        static SAID: PerProcess<Mutex<FxHashSet<String>>> = PerProcess::new(Mutex::default);
        if logs(Topic::Perf) {
            let subject = match self.action.undeclared() {
                Action::Launch(launch) => format!("kernel {}", launch.kernel().info().name),
                Action::Transfer(_) => "a transfer".into(),
                Action::Nothing => return,
                _ => "a command".into(),
            };
            let line =
                format!("{subject} runs whole, and not chunk by chunk with its neighbours: {obstacle}");
            if SAID.get().lock().insert(line.clone()) {
                log(Topic::Perf, format_args!("{line}"));
            }
        }
    }
}

fn chunk_bytes(queue: &Queue) -> Result<u64, Obstacle> {
    match settings().chunk_bytes {
        None => Err(Obstacle::Off),
        // The host may be watching any of the bytes.
        _ if settings().system_svm => Err(Obstacle::Off),
        _ if queue.is_profiled() => Err(Obstacle::Profiled),
        _ if settings().checks != Checks::default() || settings().shuffle.is_some() => Err(Obstacle::Checked),
        Some(bytes) => Ok(bytes),
    }
}
