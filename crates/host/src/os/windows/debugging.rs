//! The debugger has no channel on Windows, so it does not start.

use std::io;
use std::path::Path;
use std::process::{Child, Command};

pub type Channel = std::fs::File;

pub enum Listener {}

fn unsupported() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "the debugger does not run on Windows")
}

impl Listener {
    pub fn new(_: &Path) -> io::Result<Listener> {
        Err(unsupported())
    }

    pub fn accept(&self) -> Option<Channel> {
        match *self {}
    }
}

pub fn connect(_: &Path) -> io::Result<Channel> {
    Err(unsupported())
}

pub fn hold_interruptions() {}

pub fn take_interruption() -> bool {
    false
}

pub fn spawn_shielded(_: &mut Command) -> io::Result<Child> {
    Err(unsupported())
}

pub fn ask_to_end(child: &mut Child) {
    _ = child.kill();
}

pub fn end_process() -> ! {
    std::process::abort()
}
