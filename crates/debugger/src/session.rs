//! This process's connection to `weftcl debug`, and what all its launches share.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};
use weftcl_device::Launch;
use weftcl_exec::FaultSource;
use weftcl_host::config::{settings, warn};
use weftcl_host::os::{self, PerProcess, debugging};
use weftcl_ir::SourceLine;

use crate::Subject;
use crate::breakpoints::{BreakLocation, Breakpoint, Traps};
use crate::program::DebugProgram;
use crate::protocol::{self, list, text};
use crate::rehearsal::{self, RunningChunk};
use crate::sources::FileMatch;
use crate::watch::Watch;

/// A reference to a source is a program's number and a file's, and is never zero.
const FILES_PER_PROGRAM: u64 = 1 << 10;

pub struct Session {
    channel: Mutex<debugging::Channel>,
    pub state: Mutex<SessionState>,
    /// Counts the changes of breakpoints and watchpoints.
    version: AtomicU64,
    pub interrupted: AtomicBool,
    pub is_attached: AtomicBool,
    /// Held while a launch runs under the debugger, so that no other one stops in between.
    pub turn: Mutex<()>,
    /// Held while a launch is stopped.
    pub stage: Mutex<()>,
    /// The work that runs at full speed and may hang, by rising age.
    pub running: Mutex<BTreeMap<u64, RunningChunk>>,
}

#[derive(Default)]
pub struct SessionState {
    /// By the request and the source that they came with.
    breakpoints: BTreeMap<String, Vec<Breakpoint>>,
    /// The ids of those that some kernel has.
    verified: FxHashSet<u64>,
    /// The kernels that have been launched since there have been breakpoints, by their program's number and their index.
    kernels: FxHashMap<(u32, usize), (Weak<DebugProgram>, Arc<Traps>)>,
    /// Those that the client may set. An index is a `dataId`.
    pub offered_watches: Vec<Watch>,
    watches: Vec<Watch>,
    findings: FxHashSet<FaultSource>,
    /// Takes requests to the launch that is stopped.
    pub stopped: Option<Sender<Value>>,
}

/// The session, if `weftcl debug` started this process.
pub fn session() -> Option<&'static Session> {
    static SESSION: PerProcess<std::sync::OnceLock<Option<&'static Session>>> =
        PerProcess::new(std::sync::OnceLock::new);
    let path = settings().debugger.as_ref()?;
    let connect = || {
        Session::connect(path)
            .inspect_err(|problem| warn(format_args!("cannot reach the debugger: {problem}")))
            .ok()
    };
    SESSION.get().get_or_init(connect).filter(|session| session.is_attached.load(Relaxed))
}

pub fn source_reference(program: &DebugProgram, file: u32) -> u64 {
    u64::from(program.number) * FILES_PER_PROGRAM + u64::from(file) % FILES_PER_PROGRAM + 1
}

pub fn referenced_source(reference: &Value) -> Option<(u32, u32)> {
    let number = reference.as_u64()?.checked_sub(1)?;
    Some(((number / FILES_PER_PROGRAM) as u32, (number % FILES_PER_PROGRAM) as u32))
}

impl Session {
    /// Returns once the breakpoints have arrived.
    fn connect(path: &Path) -> std::io::Result<&'static Session> {
        let channel = debugging::connect(path)?;
        let mut input = BufReader::new(channel.try_clone()?);
        let (state, version, interrupted, turn, stage, running) = Default::default();
        let (channel, is_attached) = (Mutex::new(channel), AtomicBool::new(true));
        let session: &Session = Box::leak(Box::new(Session {
            channel,
            state,
            version,
            interrupted,
            is_attached,
            turn,
            stage,
            running,
        }));
        while let Some(request) =
            protocol::read_message(&mut input)?.filter(|it| it["command"] != "configurationDone")
        {
            session.take(request);
        }
        os::spawn("debugger", move || {
            while let Ok(Some(request)) = protocol::read_message(&mut input) {
                session.take(request);
            }
            session.detach();
        })?;
        Ok(session)
    }

    /// The program goes on by itself.
    fn detach(&self) {
        self.is_attached.store(false, Relaxed);
        self.interrupted.store(false, Relaxed);
        *self.state.lock() = SessionState::default();
        self.version.fetch_add(1, Relaxed);
    }

    pub fn send(&self, message: &Value) {
        os::without_signals(|| _ = protocol::write_message(&mut *self.channel.lock(), message));
    }

    fn take(&'static self, request: Value) {
        let (command, arguments) = (text(&request["command"]), &request["arguments"]);
        let result = match command {
            "setBreakpoints" | "setFunctionBreakpoints" => Ok(self.set_breakpoints(arguments)),
            "setDataBreakpoints" => Ok(self.set_watches(arguments)),
            "pause" => {
                if self.state.lock().stopped.is_none() && !self.interrupted.swap(true, Relaxed) {
                    _ = os::spawn("rehearsal", move || rehearsal::find_what_hangs(self));
                }
                Ok(json!({}))
            }
            "terminate" => debugging::end_process(),
            _ => match &self.state.lock().stopped {
                Some(stopped) => return drop(stopped.send(request)),
                None => protocol::idle_answer(&request),
            },
        };
        self.send(&protocol::response(&request, result));
    }

    fn set_breakpoints(&self, arguments: &Value) -> Value {
        let source = &arguments["source"];
        let read = |given: &Value| {
            let line = given["line"].as_u64().unwrap_or(0) as u32;
            let location = match (given["name"].as_str(), referenced_source(&source["sourceReference"])) {
                (Some(name), _) => BreakLocation::parse(name),
                (_, Some((program, file))) => BreakLocation::Shown(program, SourceLine { file, line }),
                _ => BreakLocation::File(text(&source["path"]).into(), line),
            };
            let condition = given["condition"].as_str().filter(|it| !it.trim().is_empty()).map(Into::into);
            Breakpoint { id: given["id"].as_u64().unwrap_or(0), location, condition }
        };
        let (given, mut state) = (list(&arguments["breakpoints"]), self.state.lock());
        state.breakpoints.insert(protocol::source_key(source), given.iter().map(read).collect());
        let mut found = FxHashMap::default();
        for ((_, kernel), (program, _)) in std::mem::take(&mut state.kernels) {
            let Some(program) = program.upgrade() else { continue };
            let traps = state.resolve(&program, kernel);
            found.extend(traps.all.iter().map(|trap| (trap.id, line_for_user(&traps.files, trap.line))));
        }
        self.version.fetch_add(1, Relaxed);
        state.verified.extend(found.keys());
        let answer = |given: &Value| match given["id"].as_u64().and_then(|id| found.get(&id)) {
            Some(line) => json!({ "id": given["id"], "verified": true, "line": line }),
            None => protocol::pending_breakpoint(given),
        };
        json!({ "breakpoints": Vec::from_iter(given.iter().map(answer)) })
    }

    fn set_watches(&self, arguments: &Value) -> Value {
        let (given, mut state) = (list(&arguments["breakpoints"]), self.state.lock());
        let find = |given: &Value| {
            let index = text(&given["dataId"]).strip_prefix(&format!("{}/", std::process::id()))?;
            let mut watch = state.offered_watches.get(index.parse::<usize>().ok()?)?.clone();
            watch.id = given["id"].as_u64()?;
            Some(watch)
        };
        let watches = Vec::from_iter(given.iter().map(find));
        let answers = Vec::from_iter(
            given
                .iter()
                .zip(&watches)
                .map(|(it, watch)| json!({ "id": it["id"], "verified": watch.is_some() })),
        );
        state.watches = watches.into_iter().flatten().collect();
        self.version.fetch_add(1, Relaxed);
        json!({ "breakpoints": answers })
    }

    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    pub fn has_breakpoints(&self) -> bool {
        self.state.lock().breakpoints.values().any(|list| !list.is_empty())
    }

    pub fn watches(&self) -> Vec<Watch> {
        self.state.lock().watches.clone()
    }

    pub fn is_new_finding(&self, source: FaultSource) -> bool {
        self.state.lock().findings.insert(source)
    }

    /// The breakpoints of a kernel. The client is told of those that are found for the first time.
    pub fn traps(&self, program: &Arc<DebugProgram>, kernel: usize) -> Arc<Traps> {
        let mut state = self.state.lock();
        if let Some((_, known)) = state.kernels.get(&(program.number, kernel)) {
            return known.clone();
        }
        state.kernels.retain(|_, (program, _)| program.strong_count() > 0);
        let traps = state.resolve(program, kernel);
        for trap in traps.all.iter().filter(|trap| state.verified.insert(trap.id)) {
            let breakpoint =
                json!({ "id": trap.id, "verified": true, "line": line_for_user(&traps.files, trap.line) });
            self.send(&protocol::event(
                "breakpoint",
                json!({ "reason": "changed", "breakpoint": breakpoint }),
            ));
        }
        traps
    }

    /// Runs some work-groups at full speed. If they hang, an interruption finds them.
    pub fn keeping_track<T>(
        &self,
        subject: &Arc<Subject>,
        launch: &Launch,
        groups: Range<u64>,
        run: impl FnOnce() -> T,
    ) -> T {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        struct Entry<'a>(&'a Session, u64);
        impl Drop for Entry<'_> {
            fn drop(&mut self) {
                self.0.running.lock().remove(&self.1);
            }
        }
        let entry = Entry(self, COUNT.fetch_add(1, Relaxed));
        self.running
            .lock()
            .insert(entry.1, RunningChunk { subject: subject.clone(), launch: launch.clone(), groups });
        run()
    }
}

impl SessionState {
    fn resolve(&mut self, program: &Arc<DebugProgram>, kernel: usize) -> Arc<Traps> {
        let traps = Arc::new(Traps::new(self.breakpoints.values().flatten(), program, kernel));
        self.kernels.insert((program.number, kernel), (Arc::downgrade(program), traps.clone()));
        traps
    }
}

fn line_for_user(files: &[FileMatch], place: SourceLine) -> u32 {
    files.iter().find_map(|file| file.to_file(place)).unwrap_or(place.line)
}
