//! Runs the `weftcl` command on `tests/debugger/host.c`, which launches any kernel.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debugger");

static HOST: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("host");
    let draft = program.with_extension(std::process::id().to_string());
    let mut compiler = Command::new("cc");
    compiler
        .current_dir(FOLDER)
        .args(["-Wall", "-Wextra", "-Werror", "host.c", "-lOpenCL", "-o"])
        .arg(&draft);
    assert!(compiler.status().unwrap().success());
    std::fs::rename(draft, &program).unwrap();
    program
});

/// Spaces separate the arguments, and `host` stands for that program.
pub fn weftcl(folder: impl AsRef<Path>, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weftcl"));
    command.args(line.split(' ').map(|word| if word == "host" { HOST.as_os_str() } else { word.as_ref() }));
    command.current_dir(folder).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// The exit code, and both streams in the order in which they were written.
pub fn finish(command: &mut Command) -> (i32, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let stream = || std::fs::File::options().append(true).open(&log).unwrap();
    let status = command.stdout(stream()).stderr(stream()).status().unwrap();
    (status.code().unwrap(), std::fs::read_to_string(&log).unwrap())
}
