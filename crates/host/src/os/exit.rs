//! Work that is left for the end of the process.

use parking_lot::Mutex;

/// Windows ends all other threads before it runs a library's exit handlers.
pub const THREADS_RUN_AT_EXIT: bool = !cfg!(windows);

static WORK: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

/// Runs a function when the program has done all else. Call it once for each.
pub fn at_exit(work: fn()) {
    WORK.lock().push(work);
    super::system::at_exit(|| {
        // After a fork the lock may never come free.
        let all = WORK.try_lock().map(|all| all.clone());
        all.into_iter().flatten().for_each(|work| work());
    });
}
