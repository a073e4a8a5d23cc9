//! Reads commands from the user, with history and completion.

use std::cell::RefCell;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use super::commands::{self, COMMANDS, TOPICS};
use super::terminal::Terminal;
use crate::Result;

pub const PROMPT: &str = "(weftcl) ";

/// An empty line repeats these.
const REPEATED: [&str; 8] =
    ["continue", "next", "step", "reverse-next", "reverse-step", "reverse-continue", "up", "down"];

struct Completion<'a>(&'a RefCell<Terminal>);

impl Completer for Completion<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let line = &line[..cursor];
        let is_first = !line.trim_start().contains([' ', '/']);
        let start = line
            .trim_end_matches(|it: char| it.is_alphanumeric() || it == '_' || is_first && it == '-')
            .len();
        let mut names: Vec<String> = match commands::split(line.trim_start()) {
            _ if is_first => COMMANDS.iter().map(|command| command.0.into()).collect(),
            Ok(("info", _)) => TOPICS.map(Into::into).into(),
            _ => self.0.borrow_mut().completions(line),
        };
        names.retain(|name| name.starts_with(&line[start..]));
        Ok((start, names))
    }
}

impl rustyline::hint::Hinter for Completion<'_> {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Completion<'_> {}
impl rustyline::validate::Validator for Completion<'_> {}
impl Helper for Completion<'_> {}

/// Returns when the user has quit.
pub fn read_commands(terminal: &RefCell<Terminal>) -> Result<()> {
    let complain = |problem| format!("cannot read from the terminal: {problem}");
    let config = Config::builder().completion_type(CompletionType::List).auto_add_history(true).build();
    let mut editor = Editor::<_, FileHistory>::with_config(config).map_err(complain)?;
    editor.set_helper(Some(Completion(terminal)));
    let history = weftcl_host::os::user_cache_folder().map(|folder| folder.join("weftcl-debug-history"));
    history.iter().for_each(|file| _ = editor.load_history(file));
    let mut repeated = "";
    while !terminal.borrow().has_quit {
        let line = match editor.readline(PROMPT) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(problem) => return Err(complain(problem)),
        };
        let line = Some(line.trim()).filter(|line| !line.is_empty()).unwrap_or(repeated);
        repeated = commands::split(line)
            .ok()
            .map(|it| it.0)
            .filter(|name| REPEATED.contains(name))
            .unwrap_or_default();
        terminal.borrow_mut().execute(line);
    }
    history.iter().for_each(|file| _ = editor.append_history(file));
    Ok(())
}
