//! The profile by line. It reads the clock at each line probe of the interpreter, and looks at each access's addresses.
//!
//! Each kernel has two files in the folder of `WEFTCL_LINES`: its source, and its counters so far.

mod table;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weftcl_device::{Launch, Outcome, Overseer};
use weftcl_exec::Environment;
use weftcl_host::config::{settings, warn};
use weftcl_host::os;
use weftcl_interpreter::{ActiveLanes, Column, LaneAccess, Payload, ProbeContext, ProbeObserver};
use weftcl_ir::{ProbedAccess, SourceLine};
use weftcl_plan::{Bound, OutOfResources, ProbeSites};

pub use self::table::tables;

/// The lanes that the interpreter runs or skips together, which are as many as a warp has.
const STRIP: u64 = 32;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct LineCounts {
    nanos: u64,
    /// The lanes that were active, and all lanes of their strips.
    lanes: [u64; 2],
    /// The batches' accesses that were gathers or scatters, and all of them.
    accesses: [u64; 2],
}

impl LineCounts {
    fn add(&mut self, other: LineCounts) {
        let sum = |a: [u64; 2], b: [u64; 2]| [a[0] + b[0], a[1] + b[1]];
        *self = LineCounts {
            nanos: self.nanos + other.nanos,
            lanes: sum(self.lanes, other.lanes),
            accesses: sum(self.accesses, other.accesses),
        };
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ProfiledKernel {
    name: String,
    /// The name and the text of each.
    files: Vec<(String, String)>,
}

/// By file and line.
type KernelCounts = BTreeMap<(u32, u32), LineCounts>;

struct Profiler {
    folder: &'static Path,
    /// By the process and the kernel's index, with the path of its counters.
    kernels: Mutex<BTreeMap<(u32, usize), (PathBuf, KernelCounts)>>,
}

/// What sees the launches of a program, if they are to be profiled. The interpreter has one observer, and the checks
/// and coverage come first.
pub fn overseer() -> Option<Arc<dyn Overseer>> {
    let is_free = !settings().checks.look_inside_kernels() && settings().coverage.is_none();
    Some(Arc::new(Profiler {
        folder: settings().lines.as_ref().filter(|_| is_free)?,
        kernels: Mutex::default(),
    }))
}

impl Overseer for Profiler {
    fn run_chunk(&self, launch: &Launch, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        let mut timer = LineTimer::default();
        launch.run_observed(units, outcome, &mut timer)?;
        let saved = os::without_signals(|| self.save(launch, &timer));
        saved.unwrap_or_else(|problem| warn(format_args!("cannot write the profile by line: {problem}")));
        Ok(())
    }
}

impl Profiler {
    fn save(&self, launch: &Launch, timer: &LineTimer) -> io::Result<()> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (launch, mut kernels) = (launch.invocation(), self.kernels.lock());
        let (path, counts) = kernels.entry((std::process::id(), launch.kernel)).or_default();
        if path.as_os_str().is_empty() {
            *path =
                self.folder.join(format!("{}-{}.counts", std::process::id(), COUNT.fetch_add(1, Relaxed)));
            let module = &launch.program.module;
            let files = module.files.iter().cloned().zip(module.texts.iter().cloned()).collect();
            std::fs::write(
                path.with_extension("kernel"),
                serde_json::to_vec(&ProfiledKernel { name: launch.info().name.clone(), files })?,
            )?;
        }
        for (line, new) in timer.lines.iter().zip(&timer.sites).filter(|(line, _)| line.line != 0) {
            counts.entry((line.file, line.line)).or_default().add(*new);
        }
        // Counts only grow, and so does their text. Truncating the file would take far longer.
        let mut file = std::fs::File::options().write(true).create(true).truncate(false).open(&path)?;
        io::Write::write_all(&mut file, &serde_json::to_vec(&Vec::from_iter(counts.iter()))?)
    }
}

#[derive(Default)]
struct LineTimer {
    sites: Vec<LineCounts>,
    /// The site that gets the time until the next probe.
    current: usize,
    since: u64,
    /// What reading the clock adds to an interval.
    overhead: u64,
    /// That of each site.
    lines: Vec<SourceLine>,
}

impl LineTimer {
    fn lap(&mut self) {
        let now = os::now();
        let nanos = (now - std::mem::replace(&mut self.since, now)).saturating_sub(self.overhead);
        self.sites.get_mut(self.current).into_iter().for_each(|site| site.nanos += nanos);
    }
}

impl ProbeObserver for LineTimer {
    fn begin(&mut self, _: &Environment, sites: &ProbeSites) {
        self.lines = sites.all.iter().map(|site| site.line).collect();
        self.sites.resize(sites.all.len(), LineCounts::default());
        self.overhead = (0..8).map(|_| os::now().abs_diff(os::now())).min().unwrap_or(0);
    }

    fn begin_unit(&mut self, _: &Environment, _: &ProbeSites, _: u64) {
        (self.current, self.since) = (usize::MAX, os::now());
    }

    fn end_unit(&mut self, _: &Environment) {
        self.lap();
    }

    fn follow(&mut self, context: &ProbeContext, lanes: &ActiveLanes, _: &[Column]) {
        self.lap();
        self.current = context.site as usize;
        let all = (u64::from(lanes.strips.count_ones()) * STRIP).min(context.lanes.into());
        self.sites[self.current]
            .add(LineCounts { lanes: [lanes.count as u64, all], ..LineCounts::default() });
    }

    /// The time from here to the end of `access` is the profile's own.
    fn wants_access(&mut self, _: ProbedAccess) -> bool {
        self.lap();
        true
    }

    fn is_idle(&self, _: Bound, _: ProbedAccess) -> bool {
        false
    }

    fn access(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        visits: &[LaneAccess],
        _: Option<Column>,
        _: Payload,
    ) {
        // Other plans keep a private array's elements side by side, across the lanes.
        if let Some(touch) = context.site().probe.access().filter(|_| !matches!(bound, Bound::Slot(_))) {
            let is_apart = |pair: &&[LaneAccess]| {
                let distance = pair[0].address.abs_diff(pair[1].address);
                distance != 0
                    && distance != u64::from(touch.size) * u64::from(pair[0].lane.abs_diff(pair[1].lane))
            };
            let accesses =
                [(2 * visits.windows(2).filter(is_apart).count() >= visits.len().max(1)).into(), 1];
            self.sites[context.site as usize].add(LineCounts { accesses, ..LineCounts::default() });
        }
        self.since = os::now();
    }
}
