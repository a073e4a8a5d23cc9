//! The native tier: kernels that have run long enough are compiled by clang, in the background.
//!
//! `blueprint` specialises the IR for a `mapping` of work-items to lanes, `shape` analyses it, `emit`
//! writes LLVM's text, `compile` and `loader` make code of that, and `runner` runs it. This file decides when.

mod blueprint;
mod compile;
mod emit;
mod frame;
mod helper;
mod llvm;
mod loader;
mod mapping;
mod packs;
mod runner;
mod shape;
mod width;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use crossbeam_channel::Sender;
use once_cell::sync::OnceCell;

use self::compile::Source;
use self::mapping::Mapping;
pub use self::runner::Runner;
use super::plan::Plan;
use super::{Kernel, Launch};
use crate::config::{Native, Topic, log};
use crate::os::{self, PerProcess};

/// The most mappings that one kernel is compiled for.
const MAX_VARIANTS: usize = 8;
/// After this much interpreting, it pays to write the kernel out and look for its code in the cache.
const WORTH_LOOKING_NANOS: u64 = 3_000_000;
/// After this much, it pays to run clang.
const WORTH_COMPILING_NANOS: u64 = 60_000_000;

/// A kernel's native code.
#[derive(Default)]
pub struct Variants([OnceCell<Box<Variant>>; MAX_VARIANTS]);

pub struct Variant {
    mapping: Mapping,
    interpreted_nanos: AtomicU64,
    /// Holds nothing if the kernel could not be compiled.
    runner: OnceCell<Option<Runner>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    CacheOnly,
    Compile,
}

struct Job {
    kernel: Weak<Kernel>,
    mapping: Mapping,
    effort: Effort,
}

impl Variants {
    pub fn for_launch(&self, launch: &Launch, plan: &Plan) -> Option<&Variant> {
        (launch.kernel().program.settings.native != Native::Off)
            .then(|| self.find(Mapping::of(launch, &plan.traits)))?
    }

    fn find(&self, mapping: Mapping) -> Option<&Variant> {
        let new =
            || Box::new(Variant { mapping, interpreted_nanos: AtomicU64::new(0), runner: OnceCell::new() });
        self.0.iter().map(|place| &**place.get_or_init(new)).find(|variant| variant.mapping == mapping)
    }
}

impl Variant {
    pub fn runner(&self) -> Option<&Runner> {
        self.runner.get()?.as_ref()
    }

    /// Counts time in the interpreter, and asks for code when there has been enough.
    pub fn note_interpreted(&self, kernel: &Arc<Kernel>, nanos: u64) {
        if self.runner.get().is_some() {
            return;
        }
        let before = self.interpreted_nanos.fetch_add(nanos, Relaxed);
        let steps = [(WORTH_COMPILING_NANOS, Effort::Compile), (WORTH_LOOKING_NANOS, Effort::CacheOnly)];
        if let Some((_, effort)) =
            steps.into_iter().find(|(threshold, _)| (before..before + nanos).contains(threshold))
        {
            // Without the thread, the kernel stays in the interpreter.
            let _ = JOBS.get().send(Job { kernel: Arc::downgrade(kernel), mapping: self.mapping, effort });
        }
    }

    /// Compiles now, unless that has been done.
    pub fn wait_for_code(&self, kernel: &Kernel) {
        self.runner.get_or_init(|| {
            os::on_large_stack(|| self.build(kernel, Effort::Compile).flatten()).ok().flatten()
        });
    }

    /// Gives nothing if the code is not in the cache and may not be compiled.
    fn build(&self, kernel: &Kernel, effort: Effort) -> Option<Option<Runner>> {
        let (name, start) = (&kernel.info().name, Instant::now());
        let attempt = || -> Result<Option<(Runner, &str)>, String> {
            let plan = &kernel.prepared().map_err(|error| error.0)?.plan;
            let source = Source::new(&kernel.program, plan, self.mapping)?;
            let (object, origin) = match (source.cached_object(), effort) {
                (Some(object), _) => (object, "taken from the cache"),
                (None, Effort::Compile) => (source.compile()?, "compiled"),
                (None, Effort::CacheOnly) => return Ok(None),
            };
            Ok(Some((source.load(&object)?, origin)))
        };
        match catch_unwind(AssertUnwindSafe(attempt))
            .unwrap_or_else(|_| Err("the code generator failed".into()))
            .transpose()?
        {
            Ok((runner, origin)) => {
                let (lanes, ran) = (runner.layout.width, self.interpreted_nanos.load(Relaxed) / 1_000_000);
                let took = start.elapsed().as_millis();
                log(
                    Topic::Perf,
                    format_args!(
                        "kernel {name} is native with {lanes} lanes after {ran} ms in the interpreter: {origin} in {took} ms"
                    ),
                );
                Some(Some(runner))
            }
            Err(reason) => {
                log(Topic::Perf, format_args!("kernel {name} stays in the interpreter: {reason}"));
                Some(None)
            }
        }
    }
}

/// The kernel as LLVM's text, for the mapping of this launch.
pub fn dump(launch: &Launch, plan: &Plan) -> Result<String, String> {
    Source::new(&launch.kernel().program, plan, Mapping::of(launch, &plan.traits)).map(|source| source.text)
}

/// The inbox of the one thread that compiles. The thread never ends, so clang dies only with the host.
static JOBS: PerProcess<Sender<Job>> = PerProcess::new(|| {
    let (sender, jobs) = crossbeam_channel::unbounded::<Job>();
    let _ = os::spawn("weftcl-native", move || jobs.into_iter().for_each(|job| _ = job.run()));
    sender
});

impl Job {
    fn run(self) -> Option<()> {
        let kernel = self.kernel.upgrade()?;
        let variant = kernel
            .prepared()
            .ok()?
            .variants
            .find(self.mapping)
            .filter(|variant| variant.runner.get().is_none())?;
        variant.runner.set(variant.build(&kernel, self.effort)?).ok()
    }
}
