//! The findings of one run. They have a file of their own, since the user's may hold those of other runs.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

pub struct Findings {
    pub path: PathBuf,
    /// The file that `WEFTCL_FINDINGS` names, which gets a copy of each line.
    users: Option<PathBuf>,
    /// The whole lines so far.
    text: String,
}

impl Findings {
    pub fn new(path: PathBuf) -> io::Result<Findings> {
        std::fs::write(&path, "")?;
        let users = std::env::var_os("WEFTCL_FINDINGS").filter(|name| !name.is_empty()).map(PathBuf::from);
        Ok(Findings { path, users, text: String::new() })
    }

    /// Gives all lines, and passes the new ones on.
    pub fn read(&mut self) -> io::Result<&str> {
        let text = std::fs::read_to_string(&self.path)?;
        let new = text.rfind('\n').and_then(|last| text.get(self.text.len()..last + 1)).unwrap_or_default();
        if let Some(path) = self.users.as_ref().filter(|_| !new.is_empty()) {
            let file = File::options().create(true).append(true).open(path);
            if let Err(problem) = file.and_then(|mut file| file.write_all(new.as_bytes())) {
                eprintln!("weftcl: cannot add the finding to {}: {problem}", path.display());
            }
        }
        self.text += new;
        Ok(&self.text)
    }
}
