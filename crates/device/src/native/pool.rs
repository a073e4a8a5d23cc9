//! The threads that make native code in the background. Each kind of job has a line of its own, so none waits for a slower kind.

use std::collections::VecDeque;
use std::sync::Arc;

use weftcl_host::os::lock::Mutex;
use weftcl_host::os::{self, PerProcess};

use super::jobs::CompileJob;
use super::request::CompileRequest;

#[derive(Clone, Copy)]
pub enum JobKind {
    Load,
    Small,
    Large,
    Challenger,
}

#[derive(Default)]
struct JobLine {
    waiting: VecDeque<CompileJob>,
    threads: usize,
}

static LINES: PerProcess<Mutex<[JobLine; 4]>> = PerProcess::new(Mutex::default);

/// A line may take a quarter of the CPUs.
fn most_threads() -> usize {
    (os::cpu_count() / 4).max(1)
}

pub fn submit(job: CompileJob) {
    let (kind, mut lines) = (job.kind() as usize, LINES.get().lock());
    let line = &mut lines[kind];
    if line.threads < most_threads() {
        match os::spawn("native", move || serve(kind)) {
            Ok(()) => line.threads += 1,
            Err(problem) if line.threads == 0 => return job.give_up(problem),
            Err(_) => {}
        }
    }
    line.waiting.push_back(job);
}

/// Gives a job that is still in line a thread of its own, because the application waits for it.
pub fn expedite(request: &Arc<CompileRequest>) {
    let is_wanted = |job: &CompileJob| Arc::ptr_eq(job.request(), request);
    if LINES.get().lock().iter().any(|line| line.waiting.iter().any(is_wanted)) {
        let request = request.clone();
        // If no thread starts, the job keeps its place.
        let _ = os::spawn("native", move || {
            let take = |line: &mut JobLine| {
                line.waiting.remove(line.waiting.iter().position(|job| Arc::ptr_eq(job.request(), &request))?)
            };
            let job = LINES.get().lock().iter_mut().find_map(take);
            job.iter().for_each(CompileJob::run);
        });
    }
}

fn serve(kind: usize) {
    let next = || {
        let line = &mut LINES.get().lock()[kind];
        let job = line.waiting.pop_front();
        line.threads -= usize::from(job.is_none());
        job
    };
    std::iter::from_fn(next).for_each(|job| job.run());
}
