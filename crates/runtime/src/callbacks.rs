//! Runs the application's callbacks, in order, on a thread that holds no lock and does no device work.
//!
//! While callbacks wait in line, a second thread stands by, and takes over if the running one blocks.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use weftcl_host::os;
use weftcl_host::os::PerProcess;
use weftcl_host::os::lock::{self, Condvar, Mutex};

pub type Callback = Box<dyn FnOnce() + Send>;

/// A callback that runs longer than this no longer holds up the next.
const PATIENCE: Duration = Duration::from_millis(20);

/// The pauses for which the thread stays awake after a callback.
const BURST_PAUSES: usize = 12;

#[derive(Default)]
struct CallbackQueue {
    waiting: VecDeque<Callback>,
    running: usize,
    started: u64,
    /// Threads that are starting, waking or spinning, and so will look at the line unprompted.
    alert: usize,
    sleeping: usize,
    wake_tokens: usize,
    has_standby: bool,
}

impl CallbackQueue {
    fn needs_thread(&self) -> bool {
        !self.waiting.is_empty() && (self.running == 0 || !self.has_standby)
    }
}

#[derive(Default)]
struct CallbackThread {
    line: Mutex<CallbackQueue>,
    arrived: Condvar,
    has_thread: AtomicBool,
}

static CALLER: PerProcess<CallbackThread> = PerProcess::new(CallbackThread::default);

/// Whether callbacks have a thread to run on, now and from now on.
pub fn are_served() -> bool {
    let caller = CALLER.get();
    if !caller.has_thread.load(Relaxed) {
        caller.start_thread(&mut caller.line.lock());
    }
    caller.has_thread.load(Relaxed)
}

pub fn defer(callback: Callback) {
    let caller = CALLER.get();
    let mut line = caller.line.lock();
    line.waiting.push_back(callback);
    caller.summon(&mut line);
}

impl CallbackThread {
    fn summon(&'static self, line: &mut CallbackQueue) {
        if line.alert > 0 || !line.needs_thread() {
            return;
        }
        if line.sleeping > 0 {
            line.sleeping -= 1;
            line.wake_tokens += 1;
            line.alert += 1;
            self.arrived.notify_one();
        } else {
            self.start_thread(line);
        }
    }

    fn start_thread(&'static self, line: &mut CallbackQueue) {
        if os::spawn("callback", || self.serve()).is_ok() {
            line.alert += 1;
            self.has_thread.store(true, Relaxed);
        }
    }

    fn serve(&'static self) {
        let mut line = self.line.lock();
        let mut is_warm = false;
        loop {
            // Here this thread counts as alert.
            if line.waiting.is_empty() && std::mem::take(&mut is_warm) {
                // Callbacks come in bursts, and waking this thread for each would cost a system call.
                drop(line);
                (0..BURST_PAUSES).for_each(|_| lock::pause());
                line = self.line.lock();
                continue;
            }
            line.alert -= 1;
            if !line.needs_thread() {
                line.sleeping += 1;
                while line.wake_tokens == 0 {
                    line = lock::wait(&self.arrived, line);
                }
                line.wake_tokens -= 1;
                continue;
            }
            let started = line.started;
            if line.running > 0 {
                line.has_standby = true;
                drop(line);
                std::thread::sleep(PATIENCE);
                line = self.line.lock();
                line.has_standby = false;
            }
            if line.started == started
                && let Some(callback) = line.waiting.pop_front()
            {
                line.running += 1;
                line.started += 1;
                self.summon(&mut line);
                drop(line);
                callback();
                line = self.line.lock();
                line.running -= 1;
                is_warm = true;
            }
            line.alert += 1;
        }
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
        let callbacks = std::mem::take(&mut *self.0.lock());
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
