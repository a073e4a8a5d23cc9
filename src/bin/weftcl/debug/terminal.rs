//! The debugger in a terminal: it turns gdb's commands into requests, and the answers into text.

use std::cell::RefCell;
use std::io::Write;
use std::process::ExitCode;

use serde_json::{Value, json};
use weftcl_debugger::protocol::{list, text};
use weftcl_host::os::debugging;

use super::client::Client;
use super::{DebugCommand, commands, prompt};
use crate::Result;

const LISTED_LINES: u64 = 10;
const NOT_STOPPED: &str = "no kernel is stopped";

pub struct Terminal {
    options: DebugCommand,
    client: Option<Client>,
    points: Vec<Point>,
    point_count: u64,
    stop: Option<Stopped>,
    pub has_quit: bool,
    has_failed: bool,
    /// That of the program, if it has ended by itself.
    status: u8,
}

/// A breakpoint or a watchpoint.
struct Point {
    id: u64,
    /// As the user gave it.
    text: String,
    /// As the protocol takes it.
    fields: Value,
    is_found: bool,
}

struct Stopped {
    thread: Value,
    label: String,
    frames: Vec<Value>,
    chosen: usize,
    /// Where `list` goes on.
    next_listed: Option<u64>,
}

/// A script fails if one of its commands does, and else has the status of the program.
pub fn converse(options: DebugCommand) -> Result<ExitCode> {
    debugging::hold_interruptions();
    let script = options.script.as_deref().map(crate::read).transpose()?;
    let (client, points, point_count, stop, has_quit, has_failed, status) = Default::default();
    let terminal =
        RefCell::new(Terminal { options, client, points, point_count, stop, has_quit, has_failed, status });
    let Some(script) = script else { return prompt::read_commands(&terminal).map(|()| ExitCode::SUCCESS) };
    let mut terminal = terminal.into_inner();
    for line in String::from_utf8_lossy(&script).trim_start_matches('\u{feff}').lines() {
        let line = line.trim();
        if !terminal.has_quit && !line.is_empty() && !line.starts_with('#') {
            say(&format!("{}{line}", prompt::PROMPT));
            terminal.execute(line);
        }
    }
    Ok(if terminal.has_failed { ExitCode::FAILURE } else { terminal.status.into() })
}

/// A program's text cannot control the terminal.
fn say(text: &str) {
    let text = text.replace(|it: char| it.is_control() && !"\n\t".contains(it), " ");
    _ = writeln!(std::io::stdout(), "{text}");
}

fn number(text: &str) -> Result<Option<u64>> {
    (!text.is_empty()).then(|| text.parse().map_err(|_| format!("{text:?} is not a number"))).transpose()
}

impl Point {
    fn is_watch(&self) -> bool {
        self.fields["dataId"].is_string()
    }
}

impl Terminal {
    pub fn execute(&mut self, line: &str) {
        if line.is_empty() || line.starts_with('#') {
            return;
        }
        if let Err(problem) = commands::split(line).and_then(|(command, rest)| self.obey(command, rest)) {
            self.has_failed = true;
            say(&format!("error: {problem}"));
        }
    }

    fn obey(&mut self, command: &str, rest: &str) -> Result<()> {
        match command {
            "break" => self.add_breakpoint(rest)?,
            "watch" => self.add_watchpoint(rest)?,
            "delete" => self.delete(rest)?,
            "run" if rest.is_empty() => self.start()?,
            "run" => return Err("the program's arguments follow -- on the command line".into()),
            "continue" => self.resume("continue", rest, json!({}))?,
            "next" => self.resume("next", rest, json!({}))?,
            "step" => self.resume("stepIn", rest, json!({}))?,
            "finish" => self.resume("stepOut", rest, json!({}))?,
            "reverse-next" => self.resume("stepBack", rest, json!({}))?,
            "reverse-step" => self.resume("stepBack", rest, json!({ "entersCalls": true }))?,
            "reverse-continue" => self.resume("reverseContinue", rest, json!({}))?,
            "item" if rest.is_empty() => self.show_place(true, "")?,
            "item" => self.evaluate(&format!("item {rest}"), "repl", false).and_then(|_| self.wait())?,
            "print" | "all" => {
                let (is_hex, rest) =
                    rest.strip_prefix("/x").map_or((false, rest), |rest| (true, rest.trim()));
                let (line, context) =
                    if command == "all" { (format!("all {rest}"), "repl") } else { (rest.into(), "watch") };
                let answer = self.evaluate(&line, context, is_hex)?;
                say(&if command == "all" {
                    text(&answer["result"]).into()
                } else {
                    format!("{rest} = {}", text(&answer["result"]))
                });
            }
            "whatis" => say(&format!("type = {}", text(&self.evaluate(rest, "watch", false)?["type"]))),
            "info" => self.info(commands::complete_name(rest, commands::TOPICS.into_iter())?)?,
            "backtrace" => self
                .stopped()?
                .frames
                .iter()
                .enumerate()
                .for_each(|(index, frame)| say(&format!("#{index}  {}", place_of(frame)))),
            "frame" | "up" | "down" => self.choose_frame(command, number(rest)?)?,
            "list" => self.list(number(rest)?)?,
            "kill" => self.forget_program(),
            "help" => say(&commands::help()),
            _ => self.has_quit = true,
        }
        Ok(())
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.client.as_mut().ok_or("the program is not running")?.ask(command, arguments)
    }

    fn stopped(&mut self) -> Result<&mut Stopped> {
        self.stop.as_mut().ok_or(NOT_STOPPED.into())
    }

    fn frame(&mut self) -> Result<Value> {
        self.stopped().and_then(|stop| stop.frames.get(stop.chosen).cloned().ok_or(NOT_STOPPED.into()))
    }

    fn evaluate(&mut self, expression: &str, context: &str, is_hex: bool) -> Result<Value> {
        let frame = self.frame()?["id"].take();
        self.ask("evaluate", json!({ "expression": expression, "frameId": frame, "context": context, "format": { "hex": is_hex } }))
    }

    pub fn completions(&mut self, line: &str) -> Vec<String> {
        let frame = self.frame().unwrap_or_default();
        let answer = self
            .ask("completions", json!({ "text": line, "column": line.len() + 1, "frameId": frame["id"] }));
        list(&answer.unwrap_or_default()["targets"])
            .iter()
            .map(|target| text(&target["label"]).into())
            .collect()
    }

    fn add_breakpoint(&mut self, rest: &str) -> Result<()> {
        let padded = format!(" {rest} ").replacen(" if(", " if (", 1);
        let (place, condition) =
            padded.split_once(" if ").map_or((rest, None), |(place, it)| (place.trim(), Some(it.trim())));
        if condition == Some("") {
            return Err("a condition must follow if".into());
        }
        let name = match (place.parse::<u64>(), place.rsplit_once(':')) {
            (Err(_), Some((file, line))) if std::path::Path::new(file).is_file() => {
                format!("{}:{line}", std::path::absolute(file).unwrap_or(file.into()).display())
            }
            (Err(_), _) if !place.is_empty() => place.into(),
            (line, _) => {
                let frame = self
                    .frame()
                    .map_err(|_| "until a kernel is stopped, break needs KERNEL, KERNEL:LINE or FILE:LINE")?;
                format!(
                    "{}:{}",
                    text(&frame["location"]),
                    line.unwrap_or(frame["line"].as_u64().unwrap_or(0))
                )
            }
        };
        let text =
            if place.is_empty() { format!("{name} {rest}").trim_end().into() } else { rest.to_owned() };
        self.add_point("Breakpoint", text, json!({ "name": name, "condition": condition }))
    }

    fn add_watchpoint(&mut self, expression: &str) -> Result<()> {
        let frame = self.frame()?["id"].take();
        let offer = self.ask("dataBreakpointInfo", json!({ "name": expression, "frameId": frame }))?;
        let id = offer["dataId"].as_str().ok_or_else(|| text(&offer["description"]))?;
        self.add_point("Watchpoint", expression.into(), json!({ "dataId": id, "accessType": "write" }))
    }

    fn add_point(&mut self, kind: &str, text: String, mut fields: Value) -> Result<()> {
        self.point_count += 1;
        fields["id"] = self.point_count.into();
        say(&format!("{kind} {}: {text}", self.point_count));
        self.points.push(Point { id: self.point_count, text, fields, is_found: false });
        self.send_points()
    }

    fn delete(&mut self, rest: &str) -> Result<()> {
        let ids = rest
            .split_whitespace()
            .filter_map(|word| number(word).transpose())
            .collect::<Result<Vec<_>>>()?;
        if let Some(id) = ids.iter().find(|&&id| self.points.iter().all(|point| point.id != id)) {
            return Err(format!("there is no breakpoint {id}"));
        }
        self.points.retain(|point| !ids.is_empty() && !ids.contains(&point.id));
        self.send_points()
    }

    fn send_points(&mut self) -> Result<()> {
        for (command, is_watch) in [("setFunctionBreakpoints", false), ("setDataBreakpoints", true)] {
            let Some(client) = &mut self.client else { break };
            let own =
                self.points.iter().filter(|point| point.is_watch() == is_watch).map(|point| &point.fields);
            let answer = client.ask(command, json!({ "breakpoints": Vec::from_iter(own) }))?;
            list(&answer["breakpoints"]).iter().for_each(|breakpoint| self.note_found(breakpoint));
        }
        Ok(())
    }

    fn note_found(&mut self, breakpoint: &Value) {
        let own = self.points.iter_mut().filter(|point| breakpoint["id"] == point.id);
        own.for_each(|point| point.is_found |= breakpoint["verified"] == true);
    }

    fn forget_program(&mut self) {
        (self.client, self.stop) = (None, None);
        self.points.retain(|point| !point.is_watch());
    }

    fn start(&mut self) -> Result<()> {
        self.forget_program();
        self.client = Some(Client::new(&self.options)?);
        self.send_points()?;
        self.ask("configurationDone", json!({}))?;
        self.ask("launch", json!({}))?;
        self.wait()
    }

    fn resume(&mut self, command: &str, count: &str, mut arguments: Value) -> Result<()> {
        for _ in 0..number(count)?.unwrap_or(1) {
            let stop = self.stopped()?;
            (arguments["threadId"], arguments["frame"]) = (stop.thread.clone(), stop.chosen.into());
            self.ask(command, arguments.clone())?;
            self.wait()?;
            if self.stop.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Returns when a kernel has stopped or the program has ended.
    fn wait(&mut self) -> Result<()> {
        let (before, mut is_pausing) = (self.stop.take(), false);
        loop {
            if debugging::take_interruption() {
                if std::mem::replace(&mut is_pausing, true) {
                    self.forget_program();
                    say("\nThe program was ended.");
                    return Ok(());
                }
                say("\nWaiting for a kernel to stop. Ctrl-C again ends the program.");
                self.ask("pause", json!({ "threadId": 0 }))?;
            }
            let Some(event) = self.client.as_mut().ok_or(NOT_STOPPED)?.next_event()? else { continue };
            let body = &event["body"];
            match text(&event["event"]) {
                "breakpoint" => self.note_found(&body["breakpoint"]),
                "stopped" => return self.note_stop(body, before),
                "exited" => {
                    self.forget_program();
                    for point in self.points.iter().filter(|point| !point.is_found) {
                        say(&format!(
                            "No kernel that was launched has the place of breakpoint {}: {}",
                            point.id, point.text
                        ));
                    }
                    self.status = body["exitCode"].as_u64().unwrap_or(1) as u8;
                    say(&format!("The program ended with status {}.", body["exitCode"]));
                    return Ok(());
                }
                _ => {}
            }
        }
    }

    fn note_stop(&mut self, event: &Value, before: Option<Stopped>) -> Result<()> {
        let frames =
            list(&self.ask("stackTrace", json!({ "threadId": event["threadId"] }))?["stackFrames"]).to_vec();
        let stop = Stopped {
            thread: event["threadId"].clone(),
            label: text(&event["workItem"]).into(),
            frames,
            chosen: 0,
            next_listed: None,
        };
        let identity = |it: &Stopped| {
            (it.label.clone(), it.frames.len(), it.frames.first().map(|frame| frame["name"].clone()))
        };
        let (headline, has_moved) =
            (text(&event["description"]), before.is_none_or(|before| identity(&before) != identity(&stop)));
        self.stop = Some(stop);
        self.show_place(has_moved || !headline.is_empty() || event["reason"] != "step", headline)?;
        event["text"].as_str().filter(|details| !details.is_empty()).map(say);
        Ok(())
    }

    fn show_place(&mut self, has_title: bool, headline: &str) -> Result<()> {
        let frame = self.frame()?;
        if has_title {
            let start =
                if headline.is_empty() { "Work-item".into() } else { format!("{headline}, work-item") };
            say(&format!("{start} {} in {}", self.stopped()?.label, place_of(&frame)));
        }
        let line = frame["line"].as_u64().unwrap_or(0);
        _ = self.show_lines(&frame, line..line + 1);
        Ok(())
    }

    fn show_lines(&mut self, frame: &Value, lines: std::ops::Range<u64>) -> Result<()> {
        let source =
            match frame["source"]["path"].as_str() {
                Some(path) => String::from_utf8_lossy(&crate::read(path.as_ref())?)
                    .trim_start_matches('\u{feff}')
                    .into(),
                None => {
                    text(
                        &self.ask(
                            "source",
                            json!({ "sourceReference": frame["source"]["sourceReference"] }),
                        )?["content"],
                    )
                    .to_owned()
                }
            };
        let shown = Vec::from_iter(
            source
                .lines()
                .zip(1..)
                .filter(|it| lines.contains(&it.1))
                .map(|(line, number)| format!("{number}\t{line}")),
        );
        if shown.is_empty() {
            return Err(format!("the source has {} lines", source.lines().count()));
        }
        say(&shown.join("\n"));
        Ok(())
    }

    fn list(&mut self, around: Option<u64>) -> Result<()> {
        let (frame, stop) = (self.frame()?, self.stopped()?);
        let start = |line: u64| line.saturating_sub(LISTED_LINES / 2).max(1);
        let first =
            around.map(start).or(stop.next_listed).unwrap_or(start(frame["line"].as_u64().unwrap_or(0)));
        let end = *stop.next_listed.insert(first.saturating_add(LISTED_LINES));
        self.show_lines(&frame, first..end)
    }

    fn choose_frame(&mut self, command: &str, number: Option<u64>) -> Result<()> {
        let (stop, step) = (self.stopped()?, number.unwrap_or(1) as usize);
        let chosen = match command {
            "up" => stop.chosen.checked_add(step),
            "down" => stop.chosen.checked_sub(step),
            _ => Some(number.map_or(stop.chosen, |number| number as usize)),
        };
        (stop.chosen, stop.next_listed) =
            (chosen.filter(|&it| it < stop.frames.len()).ok_or("there is no such frame")?, None);
        say(&format!("#{}  {}", stop.chosen, place_of(&stop.frames[stop.chosen])));
        self.show_place(false, "")
    }

    fn info(&mut self, topic: &str) -> Result<()> {
        let lines = match topic {
            "items" => vec![text(&self.evaluate("info items", "repl", false)?["result"]).to_owned()],
            "breakpoints" => {
                let line = |it: &Point| {
                    format!("{}  {} {}", it.id, if it.is_watch() { "watch" } else { "break" }, it.text)
                };
                self.points.iter().map(line).collect()
            }
            _ => {
                let (frame, hint) =
                    (self.frame()?["id"].take(), if topic == "args" { "arguments" } else { "locals" });
                let scopes = self.ask("scopes", json!({ "frameId": frame }))?;
                let scope = list(&scopes["scopes"])
                    .iter()
                    .find(|scope| scope["presentationHint"] == hint)
                    .ok_or(NOT_STOPPED)?;
                let answer =
                    self.ask("variables", json!({ "variablesReference": scope["variablesReference"] }))?;
                list(&answer["variables"])
                    .iter()
                    .map(|it| format!("{} = {}", text(&it["name"]), text(&it["value"])))
                    .collect()
            }
        };
        say(&if lines.is_empty() { "There are none.".into() } else { lines.join("\n") });
        Ok(())
    }
}

fn place_of(frame: &Value) -> String {
    let source = frame["source"]["name"].as_str().map(|name| format!(" at {name}:{}", frame["line"]));
    format!("{}{}", text(&frame["name"]), source.unwrap_or_default())
}
