//! Counts launches and failed calls, so that a run in which nothing happened does not look clean.
//!
//! A process's file starts with a line of its launches, its failed calls and the first one's message. Each further line
//! is a kind of failure: the count, the error code, the function and a message.

use std::fs::File;
use std::io;
use std::path::Path;

use serde::Serialize;
use weftcl_host::os;

/// A message may hold a whole build log.
const MESSAGE_LETTERS: usize = 200;

#[derive(Default)]
pub struct Tally {
    pub launches: u64,
    pub failures: Vec<FailedCalls>,
}

/// The calls of one function that gave one error code.
#[derive(Serialize)]
pub struct FailedCalls {
    pub count: u64,
    pub code: i32,
    pub function: String,
    /// The first one's.
    pub message: String,
}

impl Tally {
    /// Adds up the files of all processes.
    pub fn read(folder: &Path) -> io::Result<Tally> {
        let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        let mut sum = Tally::default();
        for path in paths {
            let text = std::fs::read_to_string(path)?;
            sum.launches += text.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
            text.lines().skip(1).filter_map(FailedCalls::parse).for_each(|calls| sum.add(calls));
        }
        Ok(sum)
    }

    pub fn failed_calls(&self) -> u64 {
        self.failures.iter().map(|calls| calls.count).sum()
    }

    fn add(&mut self, calls: FailedCalls) {
        match self.failures.iter_mut().find(|it| it.code == calls.code && it.function == calls.function) {
            Some(known) => known.count += calls.count,
            None => self.failures.push(calls),
        }
    }
}

impl FailedCalls {
    fn parse(line: &str) -> Option<FailedCalls> {
        let [count, code, function, message] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (count, code) = (count.parse().ok()?, code.parse().ok()?);
        Some(FailedCalls { count, code, function: function.into(), message: message.into() })
    }
}

/// One process's tally. The file is rewritten at each change, since the program may be killed.
pub struct TallyFile {
    file: File,
    tally: Tally,
}

impl TallyFile {
    pub fn create(folder: &Path) -> io::Result<TallyFile> {
        let file = File::create_new(folder.join(format!("{}-{}", os::now(), std::process::id())))?;
        Ok(TallyFile { file: os::above_standard_streams(file)?, tally: Tally::default() })
    }

    pub fn count_launch(&mut self) {
        self.tally.launches += 1;
        self.write();
    }

    pub fn count_failure(&mut self, function: &str, code: i32, message: &str) {
        let message =
            message.chars().take(MESSAGE_LETTERS).collect::<String>().replace(char::is_control, " ");
        self.tally.add(FailedCalls { count: 1, code, function: function.into(), message });
        self.write();
    }

    /// The text never gets shorter. Counts that cannot be written err towards a run in which nothing happened.
    fn write(&self) {
        let Tally { launches, failures } = &self.tally;
        let mut text = format!("{launches} {} ", self.tally.failed_calls());
        text.extend(failures.first().map(|first| format!("{}: {}", first.function, first.message)));
        text.extend(
            failures.iter().map(|it| format!("\n{} {} {} {}", it.count, it.code, it.function, it.message)),
        );
        let _ = os::write_at(&self.file, text.as_bytes(), 0);
    }
}
