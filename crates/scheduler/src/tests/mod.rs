//! Runs the scheduler under shuttle, which picks the order of all threads' steps and reports a lost wake-up as a
//! deadlock.

mod fusion;
mod model;
mod panics;
