//! Answers the client while a launch is stopped. A work-item is a thread of the protocol.

use std::panic::resume_unwind;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use serde_json::{Value, json};
use weftcl_exec::{Environment, printable};
use weftcl_ir::SourceLine;
use weftcl_ir::debug::SourceType;

use crate::Result;
use crate::across::{ItemValue, table};
use crate::expression::{Expression, Printer};
use crate::goal::{Goal, Halt};
use crate::group::{Place, Status, locate};
use crate::protocol::{self, text};
use crate::run::{EndOfPass, Run};
use crate::session::{referenced_source, source_reference};
use crate::variables::Container;
use crate::view::ItemView;

/// A frame's id is its work-item's thread times this, plus its index.
const FRAMES_PER_ITEM: usize = 1 << 12;

const REHEARSAL: &str = "The kernel runs at full speed, so this is a second run of a work-group that has not ended, on \
    a copy of the memory as it is now.";

pub struct Stop<'s, 'a> {
    pub run: &'s mut Run<'a>,
    pub environment: &'s Environment<'s>,
    pub halt: Halt,
    /// What each `variablesReference` stands for, from one on.
    pub containers: Vec<Container>,
    next: Option<Sequel>,
}

enum Sequel {
    Forward(Goal),
    Backward(Goal),
    /// It stays, with another work-item.
    Choose(usize),
}

/// A work-item, and its place in one of its frames.
pub type Frame = (usize, Place);

impl Run<'_> {
    /// Returns when the launch is to go on from here.
    pub fn halt(&mut self, environment: &Environment, halt: Halt) {
        let session = self.session;
        self.show_printed(environment.output);
        let stage = session.stage.lock();
        let (sender, requests) = mpsc::channel();
        let mut state = session.state.lock();
        state.stopped = session.is_attached.load(Relaxed).then_some(sender);
        session.interrupted.store(false, Relaxed);
        drop(state);
        let mut stop = Stop { run: self, environment, halt, containers: Vec::new(), next: None };
        if matches!(stop.run.goal, Goal::Stuck(_)) {
            stop.halt.details = REHEARSAL.into();
        }
        stop.announce();
        let sequel = loop {
            let Ok(request) = requests.recv() else { break Sequel::Forward(Goal::Continue) };
            let result = stop.answer(text(&request["command"]), &request["arguments"]);
            if matches!(stop.next, Some(Sequel::Forward(_) | Sequel::Backward(_))) {
                session.state.lock().stopped = None;
            }
            session.send(&protocol::response(&request, result));
            match stop.next.take() {
                Some(Sequel::Choose(item)) => {
                    stop.halt = Halt::new("goto", "", item);
                    stop.announce();
                }
                Some(sequel) => break sequel,
                None => {}
            }
        };
        requests
            .try_iter()
            .for_each(|late| session.send(&protocol::response(&late, protocol::idle_answer(&late))));
        session.send(&protocol::event(
            "continued",
            json!({ "threadId": stop.halt.item + 1, "allThreadsContinued": true }),
        ));
        drop(stage);
        self.take_changes(environment.launch, self.now.group);
        self.goal = match sequel {
            Sequel::Forward(Goal::Continue) if self.is_rehearsal => Goal::Leave,
            Sequel::Forward(goal) => return self.goal = goal,
            Sequel::Backward(goal) => goal,
            Sequel::Choose(_) => unreachable!("the loop takes it"),
        };
        resume_unwind(Box::new(EndOfPass))
    }
}

impl Stop<'_, '_> {
    fn announce(&mut self) {
        let Halt { reason, headline, details, item, breakpoint } = &self.halt;
        self.run.chosen = Some((self.run.now.group, *item));
        if !details.is_empty() {
            self.run.session.send(&protocol::event(
                "output",
                json!({ "category": "console", "output": format!("{details}\n") }),
            ));
        }
        let body = json!({
            "reason": reason,
            "description": headline,
            "text": details,
            "threadId": item + 1,
            "allThreadsStopped": true,
            "hitBreakpointIds": Vec::from_iter(breakpoint),
            "workItem": self.label(*item),
        });
        self.run.session.send(&protocol::event("stopped", body));
    }

    pub fn label(&self, item: usize) -> String {
        self.run.group.label(item, self.environment.launch.range)
    }

    pub fn view(&self, (item, place): Frame) -> ItemView<'_> {
        self.run.group.view(self.environment, &self.run.program.info, item, place)
    }

    fn item(&self, arguments: &Value) -> usize {
        let item = arguments["threadId"].as_u64().and_then(|thread| (thread as usize).checked_sub(1));
        item.filter(|&item| item < self.run.group.items.len()).unwrap_or(self.halt.item)
    }

    /// The frame that a request names, or else the innermost of the work-item that has stopped.
    pub fn frame(&self, arguments: &Value) -> Result<Frame> {
        let id =
            arguments["frameId"].as_u64().map_or((self.halt.item + 1) * FRAMES_PER_ITEM, |id| id as usize);
        let item = (id / FRAMES_PER_ITEM).checked_sub(1).filter(|&item| item < self.run.group.items.len());
        let frame =
            item.and_then(|item| Some((item, self.run.group.frames(item).get(id % FRAMES_PER_ITEM)?.0)));
        frame.ok_or_else(|| "there is no such frame".into())
    }

    fn answer(&mut self, command: &str, arguments: &Value) -> Result<Value> {
        let (item, now) = (self.item(arguments), self.run.now);
        let frames = self.run.group.frames(item);
        let (_, depth) =
            frames[arguments["frame"].as_u64().map_or(0, |index| (index as usize).min(frames.len() - 1))];
        let depth = if self.run.group.items[item].status == Status::Unstarted { usize::MAX } else { depth };
        let sequel = match command {
            "threads" => return Ok(self.threads()),
            "stackTrace" => return Ok(self.stack_trace(item)),
            "source" => return self.source(arguments),
            "scopes" => return self.scopes(self.frame(arguments)?),
            "variables" => return self.variables(arguments),
            "evaluate" => return self.command_or_expression(arguments),
            "completions" => return self.completions(arguments),
            "dataBreakpointInfo" => return self.offer_watch(arguments),
            "next" | "stepIn" | "stepOut" if self.run.group.items[item].status == Status::Ended => {
                return Err("the work-item has ended".into());
            }
            "continue" => Sequel::Forward(Goal::Continue),
            "next" => Sequel::Forward(Goal::Step { item, deepest: depth }),
            "stepIn" => Sequel::Forward(Goal::Step { item, deepest: usize::MAX }),
            "stepOut" => Sequel::Forward(Goal::Finish { item, depth }),
            "stepBack" if arguments["entersCalls"] == true => {
                self.backward(Goal::search(now, Some((item, usize::MAX))))?
            }
            "stepBack" => self.backward(Goal::search(now, Some((item, depth))))?,
            "reverseContinue" => self.backward(Goal::search(now, None))?,
            _ => return Err(format!("the request {command} is not supported")),
        };
        (self.next, self.run.chosen) = (Some(sequel), Some((now.group, item)));
        Ok(json!({ "allThreadsContinued": true }))
    }

    fn backward(&self, goal: Goal) -> Result<Sequel> {
        self.run
            .can_go_back
            .then_some(Sequel::Backward(goal))
            .ok_or("there was no room for a copy of the launch's memory".into())
    }

    /// The source that has a line, and the line's number there.
    fn source_of(&self, place: SourceLine) -> Option<(Value, u32)> {
        let module = &self.run.program.module;
        let name = module.files.get(place.file as usize).filter(|_| place.line != 0)?;
        let on_disk = |path: &Path| {
            let name = path.file_name().map(|name| printable(&name.to_string_lossy()));
            json!({ "name": name, "path": std::path::absolute(path).unwrap_or(path.into()).to_string_lossy() })
        };
        let matched =
            self.run.traps.files.iter().find_map(|file| Some((on_disk(&file.path), file.to_file(place)?)));
        Some(matched.unwrap_or_else(|| match Path::new(name).is_file() {
            true => (on_disk(Path::new(name)), place.line),
            false => (json!({ "name": printable(name), "sourceReference": source_reference(self.run.program, place.file) }), place.line),
        }))
    }

    fn source(&self, arguments: &Value) -> Result<Value> {
        let (program, reference) = (self.run.program, referenced_source(&arguments["sourceReference"]));
        let text = reference
            .filter(|it| it.0 == program.number)
            .and_then(|(_, file)| program.module.texts.get(file as usize));
        Ok(
            json!({ "content": text.filter(|text| !text.is_empty()).ok_or("the program does not have that text")?, "mimeType": "text/x-opencl" }),
        )
    }

    fn function_at(&self, place: Place) -> String {
        let function = self.run.program.info.function_around(place.scope);
        printable(&weftcl_host::demangled(
            function.map_or(&self.environment.launch.info().name, |it| &it.name),
        ))
    }

    fn stack_trace(&self, item: usize) -> Value {
        let is_alive = !matches!(self.run.group.items[item].status, Status::Unstarted | Status::Ended);
        let frames = self.run.group.frames(item).into_iter().take(FRAMES_PER_ITEM).enumerate().map(
            |(index, (place, _))| {
                let id = (item + 1) * FRAMES_PER_ITEM + index;
                let mut frame = json!({ "id": id, "name": self.function_at(place), "line": 0, "column": 0 });
                if let Some((source, line)) = self.source_of(place.line).filter(|_| is_alive) {
                    (frame["source"], frame["line"], frame["column"]) = (source, line.into(), 1.into());
                    frame["location"] = self.location_of(place).into();
                }
                frame
            },
        );
        let frames = Vec::from_iter(frames);
        json!({ "totalFrames": frames.len(), "stackFrames": frames })
    }

    /// A name that, with a line as the frame counts them, makes a breakpoint in the frame's source.
    fn location_of(&self, place: Place) -> String {
        let path =
            self.source_of(place.line).and_then(|(source, _)| source["path"].as_str().map(str::to_owned));
        let function = || self.run.program.info.function_around(place.scope).map(|it| it.name.clone());
        path.or_else(function).unwrap_or_default()
    }

    /// Where a work-item is, in words.
    fn whereabouts(&self, item: usize) -> String {
        let (group, place) = (&self.run.group, self.run.group.frames(item)[0].0);
        let line =
            self.source_of(place.line).map(|(source, line)| format!("{}:{line}", text(&source["name"])));
        let place = format!("{} in {}", line.unwrap_or("an unknown line".into()), self.function_at(place));
        match group.items[item].status {
            Status::Unstarted => "not started".into(),
            Status::Ended => "ended".into(),
            Status::AtBarrier => format!("at the barrier, {place}"),
            Status::Running if group.lockstep.has(item) => format!("at {place}"),
            Status::Running => format!("waiting after {place}"),
        }
    }

    fn threads(&self) -> Value {
        let thread = |item: usize| json!({ "id": item + 1, "name": format!("work-item {}: {}", self.label(item), self.whereabouts(item)) });
        json!({ "threads": Vec::from_iter((0..self.run.group.items.len()).map(thread)) })
    }

    /// A debug console also takes the commands that the protocol has no request for.
    fn command_or_expression(&mut self, arguments: &Value) -> Result<Value> {
        let (line, frame) = (text(&arguments["expression"]).trim(), self.frame(arguments)?);
        let (is_hex, items) = (arguments["format"]["hex"] == true, 0..self.run.group.items.len());
        let command = line.split_once(' ').filter(|_| arguments["context"] == "repl");
        let result = match command.map(|(word, rest)| (word, rest.trim())) {
            Some(("all", expression)) => self.across(expression, frame, is_hex)?,
            Some(("info", "items")) => {
                table(&Vec::from_iter(items.map(|it| self.whereabouts(it).into())), |it| self.label(it))
            }
            Some(("item", id)) => {
                self.next = Some(self.choose(id, frame)?);
                String::new()
            }
            _ => return self.evaluate(line, frame, is_hex),
        };
        Ok(json!({ "result": result, "variablesReference": 0 }))
    }

    fn across(&self, expression: &str, (own, place): Frame, is_hex: bool) -> Result<String> {
        let (expression, function) =
            (Expression::parse(expression, &self.run.program.info)?, self.function_at(place));
        let value = |item: usize| {
            let group = &self.run.group;
            let is_elsewhere = group.frames(item).iter().all(|frame| self.function_at(frame.0) != function);
            if is_elsewhere && !matches!(group.items[item].status, Status::Unstarted | Status::Ended) {
                return Err(format!("the work-item is not in {function}"));
            }
            let view = self.view((item, place));
            let value = view.evaluate(&expression)?;
            let is_number = matches!(value.ty, SourceType::Number(_) | SourceType::Pointer(..));
            Ok(ItemValue {
                text: Printer::show(&view, &value, is_hex)?,
                number: view.scalar(&value).ok().filter(|_| is_number),
            })
        };
        let values = Vec::from_iter((0..self.run.group.items.len()).map(value));
        if let (Err(problem), true) = (&values[own], values.iter().all(Result::is_err)) {
            return Err(problem.clone());
        }
        let values =
            values.into_iter().map(|value| value.unwrap_or_else(|problem| format!("<{problem}>").into()));
        Ok(table(&Vec::from_iter(values), |item| self.label(item)))
    }

    fn choose(&self, id: &str, (_, place): Frame) -> Result<Sequel> {
        let (range, mut full) = (self.environment.launch.range, [0; 3]);
        let numbers =
            Vec::from_iter(id.split([',', ' ', '[', ']']).filter(|it| !it.is_empty()).map(str::parse::<u64>));
        for (index, number) in numbers.into_iter().enumerate() {
            *full.get_mut(index).ok_or("an id has up to three numbers")? =
                number.map_err(|_| "item takes a global id: X, X,Y or X,Y,Z")?;
        }
        let (group, item) = locate(full, range).ok_or_else(|| format!("the launch has no work-item {id}"))?;
        let visit = Goal::Visit { group, item, line: place.line };
        match group.cmp(&self.run.now.group) {
            std::cmp::Ordering::Equal => Ok(Sequel::Choose(item)),
            _ if self.run.is_rehearsal => Err("only this work-group can be looked at".into()),
            std::cmp::Ordering::Greater => Ok(Sequel::Forward(visit)),
            std::cmp::Ordering::Less => self.backward(visit),
        }
    }
}
