//! Counts launches and failed calls in a file, so that a run in which nothing happened does not look clean.

use std::fs::File;
use std::path::Path;

use weftcl_host::config::warn;
use weftcl_host::os;

/// The file is rewritten at each change, since the program may be killed.
pub struct Tally {
    file: File,
    launches: u64,
    failures: u64,
    first_failure: String,
}

impl Tally {
    pub fn create(folder: &Path) -> Option<Tally> {
        let path = folder.join(format!("{}-{}", os::now(), std::process::id()));
        let file = File::create_new(&path).and_then(os::above_standard_streams);
        let file =
            file.inspect_err(|problem| warn(format_args!("cannot write {}: {problem}", path.display())));
        Some(Tally { file: file.ok()?, launches: 0, failures: 0, first_failure: String::new() })
    }

    pub fn count_launch(&mut self) {
        self.launches += 1;
        self.write();
    }

    pub fn count_failure(&mut self, message: &str) {
        self.failures += 1;
        if self.failures == 1 {
            self.first_failure = message.replace(char::is_control, " ");
        }
        self.write();
    }

    /// The text never gets shorter. Counts that cannot be written err towards a run in which nothing happened.
    fn write(&self) {
        let text = format!("{} {} {}", self.launches, self.failures, self.first_failure);
        let _ = os::write_at(&self.file, text.as_bytes(), 0);
    }
}
