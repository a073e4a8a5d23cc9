//! The commands of the terminal.

use crate::Result;

/// The name, the short name, what follows, and what it does.
pub const COMMANDS: [(&str, &str, &str, &str); 24] = [
    ("break", "b", "PLACE [if EXPR]", "stop at KERNEL, FUNCTION, KERNEL:LINE, FILE:LINE or LINE"),
    ("watch", "", "EXPR", "stop when a work-item writes the value"),
    ("delete", "d", "[N...]", "remove some breakpoints and watchpoints, or all"),
    ("run", "r", "", "start the program, or start it again"),
    ("continue", "c", "", "go on to the next breakpoint, watchpoint or finding"),
    ("next", "n", "[COUNT]", "go to the work-item's next line, over calls"),
    ("step", "s", "[COUNT]", "the same, into calls"),
    ("finish", "", "", "go to the end of the function"),
    ("reverse-next", "rn", "[COUNT]", "go back to the work-item's last line, over calls"),
    ("reverse-step", "rs", "[COUNT]", "the same, into calls"),
    ("reverse-continue", "rc", "", "go back to the launch's last breakpoint, watchpoint or finding"),
    ("item", "", "[X[,Y[,Z]]]", "choose the work-item with this global id"),
    ("print", "p", "[/x] EXPR", "show a value"),
    ("all", "", "[/x] EXPR", "show a value in all work-items of the group"),
    ("whatis", "ptype", "EXPR", "show a value's type"),
    ("info", "i", "TOPIC", "show locals, args, items or breakpoints"),
    ("backtrace", "bt", "", "show the calls that led here"),
    ("frame", "f", "[N]", "choose one of those"),
    ("up", "", "", "choose the caller"),
    ("down", "", "", "choose the function that it called"),
    ("list", "l", "[LINE]", "show the source"),
    ("kill", "", "", "end the program"),
    ("help", "h", "", "show this"),
    ("quit", "q", "", "end the program and the debugger"),
];

pub const TOPICS: [&str; 4] = ["locals", "args", "items", "breakpoints"];

/// The one name that starts with a word.
pub fn complete_name(word: &str, names: impl Iterator<Item = &'static str>) -> Result<&'static str> {
    match Vec::from_iter(names.filter(|name| name.starts_with(word)))[..] {
        [name] => Ok(name),
        [] => Err(format!("{word:?} is not known; try help")),
        ref several => Err(format!("{word:?} may be {}", several.join(" or "))),
    }
}

/// A line's command, and the rest.
pub fn split(line: &str) -> Result<(&'static str, &str)> {
    let (word, rest) =
        line.split_at(line.find(|it: char| !it.is_ascii_alphabetic() && it != '-').unwrap_or(line.len()));
    if word.is_empty() {
        return Err(format!("{line:?} is not known; try help"));
    }
    let short = COMMANDS.iter().find(|command| command.1 == word).map(|command| Ok(command.0));
    Ok((short.unwrap_or_else(|| complete_name(word, COMMANDS.iter().map(|command| command.0)))?, rest.trim()))
}

pub fn help() -> String {
    let line = |(name, short, rest, purpose): &(&str, &str, &str, &str)| {
        format!("{:26}{short:7}{purpose}", format!("{name} {rest}"))
    };
    Vec::from_iter(COMMANDS.iter().map(line)).join("\n")
}
