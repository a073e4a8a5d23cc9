//! Runs the application's callbacks, in order, on a thread that holds no lock and does no device work.
//!
//! While callbacks wait in line, a second thread stands by, and takes over if the running one blocks.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::sync;
use crate::os::{self, PerProcess};

pub type Callback = Box<dyn FnOnce() + Send>;

/// A callback that runs longer than this no longer holds up the next.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Line {
    waiting: VecDeque<Callback>,
    running: usize,
    started: u64,
    /// Threads that are neither in a callback nor standing by.
    idle: usize,
    has_standby: bool,
}

#[derive(Default)]
struct Caller {
    line: Mutex<Line>,
    arrived: Condvar,
    never: Condvar,
}

static CALLER: PerProcess<Caller> = PerProcess::new(Caller::default);

pub fn defer(callback: Callback) {
    let caller = CALLER.get();
    let mut line = caller.line.lock();
    line.waiting.push_back(callback);
    caller.summon(&mut line);
}

impl Caller {
    fn summon(&'static self, line: &mut Line) {
        if line.waiting.is_empty() || (line.running > 0 && line.has_standby) {
            return;
        }
        if line.idle > 0 {
            self.arrived.notify_one();
        } else if os::spawn("weftcl-callback", || self.serve()).is_ok() {
            line.idle += 1;
        }
    }

    fn serve(&'static self) {
        let mut line = self.line.lock();
        let mut is_warm = false;
        loop {
            if line.waiting.is_empty() && std::mem::take(&mut is_warm) {
                // Callbacks come in bursts, and waking this thread for each would cost a system call.
                MutexGuard::unlocked(&mut line, || (0..4).for_each(|_| sync::pause()));
            } else if line.waiting.is_empty() || (line.running > 0 && line.has_standby) {
                self.arrived.wait(&mut line);
            } else if line.running == 0 || self.stand_by(&mut line) {
                let Some(callback) = line.waiting.pop_front() else { continue };
                line.idle -= 1;
                line.running += 1;
                line.started += 1;
                self.summon(&mut line);
                MutexGuard::unlocked(&mut line, callback);
                line.running -= 1;
                line.idle += 1;
                is_warm = true;
            }
        }
    }

    /// Tells whether the line stood still for the whole wait.
    fn stand_by(&self, line: &mut MutexGuard<'_, Line>) -> bool {
        let started = line.started;
        line.idle -= 1;
        line.has_standby = true;
        self.never.wait_for(line, PATIENCE);
        line.has_standby = false;
        line.idle += 1;
        line.started == started
    }
}

thread_local! {
    static IS_RELEASING: Cell<bool> = const { Cell::new(false) };
}

/// Lets destructor callbacks run on this thread, as programs expect of a final `clRelease*`.
pub fn with_destructors_inline(release: impl FnOnce()) {
    let before = IS_RELEASING.replace(true);
    release();
    IS_RELEASING.set(before);
}

/// Callbacks that run, the newest first, when this is dropped.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Callback>>);

impl Destructors {
    pub fn push(&self, callback: Callback) {
        self.0.lock().push(callback);
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let callbacks = std::mem::take(self.0.get_mut());
        if callbacks.is_empty() {
            return;
        }
        let run = move || callbacks.into_iter().rev().for_each(|callback| callback());
        // The callbacks may call the driver, and what they drop there may be under a lock.
        if IS_RELEASING.replace(false) {
            run();
            IS_RELEASING.set(true);
        } else {
            defer(Box::new(run));
        }
    }
}
