//! Stands between one client and the engines of all the program's processes. It starts the program, keeps the
//! breakpoints for processes that have yet to come, and lets one process be stopped at a time.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io::{BufReader, Read};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weftcl_debugger::protocol::{self, BREAKPOINT_REQUESTS, list, text};
use weftcl_host::os::{debugging, exit_code};

use super::DeviceOptions;
use crate::Result;

const POLL: Duration = Duration::from_millis(5);
/// How long a program may take to end, and its output to arrive.
const PATIENCE: Duration = Duration::from_secs(2);

pub enum Input {
    Client(Value),
    ClientGone,
    Engine(usize, Value),
    EngineGone(usize),
    Output(&'static str, String),
    OutputEnds,
}

struct Engine {
    channel: debugging::Channel,
    /// The client's requests that it has yet to answer.
    asked: Vec<Value>,
}

pub struct Adapter {
    device: DeviceOptions,
    program: Vec<OsString>,
    /// The program's output becomes events, since the adapter's own streams are taken.
    captures_output: bool,
    sender: Sender<Input>,
    reply: Box<dyn FnMut(Value)>,
    seq: u64,
    folder: tempfile::TempDir,
    listener: debugging::Listener,
    /// The request, until the configuration is done.
    launch: Option<Value>,
    is_configured: bool,
    child: Option<Child>,
    open_streams: usize,
    ended: Option<(Instant, i32)>,
    engines: BTreeMap<usize, Engine>,
    engine_count: usize,
    /// The engines that are stopped, each with its event. The client knows of the first.
    stopped: VecDeque<(usize, Value)>,
    /// A pause that no engine has answered with a stop.
    is_pausing: bool,
    /// The last request for each list of breakpoints.
    lists: BTreeMap<String, Value>,
    breakpoint_ids: BTreeMap<String, usize>,
}

impl Adapter {
    pub fn new(
        device: DeviceOptions,
        program: Vec<OsString>,
        captures_output: bool,
        sender: Sender<Input>,
        reply: Box<dyn FnMut(Value)>,
    ) -> Result<Adapter> {
        let complain = |problem| format!("cannot open a channel to the program: {problem}");
        let folder = tempfile::Builder::new().prefix("weftcl-").tempdir().map_err(complain)?;
        Ok(Adapter {
            listener: debugging::Listener::new(&folder.path().join("debugger")).map_err(complain)?,
            device,
            program,
            captures_output,
            sender,
            reply,
            seq: 0,
            folder,
            launch: None,
            is_configured: false,
            child: None,
            open_streams: 0,
            ended: None,
            engines: BTreeMap::new(),
            engine_count: 0,
            stopped: VecDeque::new(),
            is_pausing: false,
            lists: BTreeMap::new(),
            breakpoint_ids: BTreeMap::new(),
        })
    }

    /// Returns when the client has gone, and the program with it.
    pub fn serve(mut self, inbox: &Receiver<Input>) {
        loop {
            match inbox.recv_timeout(POLL) {
                Ok(Input::Client(request)) if request["command"] == "disconnect" => {
                    self.end_program();
                    return self.send(protocol::response(&request, Ok(json!({}))));
                }
                Ok(Input::ClientGone) => return self.end_program(),
                Ok(Input::Client(request)) if request["type"] == "request" => self.take_request(request),
                Ok(Input::Engine(engine, message)) => self.take_message(engine, message),
                Ok(Input::EngineGone(engine)) => {
                    for request in self.engines.remove(&engine).map(|it| it.asked).unwrap_or_default() {
                        self.answer_alone(&request);
                    }
                    self.note_running(engine);
                }
                Ok(Input::Output(category, output)) => {
                    self.send(protocol::event("output", json!({ "category": category, "output": output })))
                }
                Ok(Input::OutputEnds) => self.open_streams -= 1,
                Ok(Input::Client(_)) | Err(_) => {}
            }
            while let Some(channel) = self.listener.accept() {
                self.welcome(channel);
            }
            self.look_at_program();
        }
    }

    fn send(&mut self, mut message: Value) {
        self.seq += 1;
        message["seq"] = self.seq.into();
        (self.reply)(message);
    }

    fn take_request(&mut self, mut request: Value) {
        let command = text(&request["command"]).to_owned();
        let done = protocol::response(&request, Ok(json!({})));
        match command.as_str() {
            "initialize" => {
                self.send(protocol::response(&request, Ok(capabilities())));
                self.send(protocol::event("initialized", json!({})));
            }
            "launch" => self.launch = Some(request),
            "configurationDone" => {
                self.is_configured = true;
                self.send(done);
            }
            "setExceptionBreakpoints" => self.send(done),
            "terminate" => {
                self.end_program();
                self.send(done);
            }
            "pause" => {
                self.is_pausing = self.stopped.is_empty();
                self.tell_all(&request, None);
                self.send(done);
            }
            _ if BREAKPOINT_REQUESTS.contains(&command.as_str()) => {
                let key = format!("{command} {}", protocol::source_key(&request["arguments"]["source"]));
                let given = request.pointer_mut("/arguments/breakpoints").and_then(Value::as_array_mut);
                for breakpoint in given.into_iter().flatten().filter_map(Value::as_object_mut) {
                    let (identity, next) = (format!("{key} {breakpoint:?}"), self.breakpoint_ids.len() + 1);
                    breakpoint
                        .entry("id")
                        .or_insert_with(|| (*self.breakpoint_ids.entry(identity).or_insert(next)).into());
                }
                let answering =
                    self.stopped.front().map(|it| it.0).or(self.engines.keys().next_back().copied());
                self.tell_all(&request, answering);
                self.forward(answering, request.clone());
                self.lists.insert(key, request);
            }
            "attach" => {
                self.send(protocol::response(&request, Err("the debugger can only launch a program".into())))
            }
            _ => self.forward(self.stopped.front().map(|it| it.0), request),
        }
        if let Some(launch) = self.launch.take_if(|_| self.is_configured) {
            let result = self.start(&launch["arguments"]).map(|()| json!({}));
            self.send(protocol::response(&launch, result));
        }
    }

    /// Answers to a request with the number zero go nowhere.
    fn tell_all(&mut self, request: &Value, except: Option<usize>) {
        let copy = protocol::request(0, text(&request["command"]), request["arguments"].clone());
        for (_, engine) in self.engines.iter_mut().filter(|(number, _)| Some(**number) != except) {
            _ = protocol::write_message(&mut engine.channel, &copy);
        }
    }

    fn forward(&mut self, engine: Option<usize>, request: Value) {
        let Some(engine) = engine.and_then(|number| self.engines.get_mut(&number)) else {
            return self.answer_alone(&request);
        };
        let mut numbered = request.clone();
        numbered["seq"] = json!({ "client": request["seq"] });
        _ = protocol::write_message(&mut engine.channel, &numbered);
        engine.asked.push(request);
    }

    fn answer_alone(&mut self, request: &Value) {
        let pending = || {
            Vec::from_iter(
                list(&request["arguments"]["breakpoints"]).iter().map(protocol::pending_breakpoint),
            )
        };
        let is_list = BREAKPOINT_REQUESTS.contains(&text(&request["command"]));
        let result =
            if is_list { Ok(json!({ "breakpoints": pending() })) } else { protocol::idle_answer(request) };
        self.send(protocol::response(request, result));
    }

    fn take_message(&mut self, engine: usize, mut message: Value) {
        match text(&message["event"]) {
            "" => {
                let (Some(seq), Some(own)) =
                    (message["request_seq"].get("client").cloned(), self.engines.get_mut(&engine))
                else {
                    return;
                };
                own.asked.retain(|request| request["seq"] != seq);
                message["request_seq"] = seq;
            }
            "continued" => return self.note_running(engine),
            "stopped" => {
                self.is_pausing = false;
                if self.stopped.iter().all(|it| it.0 != engine) {
                    self.stopped.push_back((engine, message.clone()));
                }
                if self.stopped[0].0 != engine {
                    return;
                }
            }
            _ => {}
        }
        self.send(message);
    }

    fn note_running(&mut self, engine: usize) {
        let was_first = self.stopped.front().is_some_and(|it| it.0 == engine);
        self.stopped.retain(|it| it.0 != engine);
        if let Some((_, event)) = self.stopped.front().filter(|_| was_first) {
            self.send(event.clone());
        }
    }

    fn welcome(&mut self, mut channel: debugging::Channel) {
        let Ok(input) = channel.try_clone() else { return };
        self.engine_count += 1;
        let (number, sender) = (self.engine_count, self.sender.clone());
        std::thread::spawn(move || {
            let mut input = BufReader::new(input);
            while let Ok(Some(message)) = protocol::read_message(&mut input) {
                _ = sender.send(Input::Engine(number, message));
            }
            _ = sender.send(Input::EngineGone(number));
        });
        let lists = self.lists.values().map(|it| (text(&it["command"]), it["arguments"].clone()));
        let last = self.is_pausing.then_some("pause").into_iter().chain(["configurationDone"]);
        for (command, arguments) in lists.chain(last.map(|command| (command, json!({})))) {
            _ = protocol::write_message(&mut channel, &protocol::request(0, command, arguments));
        }
        self.engines.insert(number, Engine { channel, asked: Vec::new() });
    }

    fn start(&mut self, arguments: &Value) -> Result<()> {
        let mut device = self.device.clone();
        let check = if arguments["check"] == true { Some("all") } else { arguments["check"].as_str() };
        device.check = check.map(Into::into).or(device.check);
        device.profile = arguments["as"].as_str().map(Into::into).or(device.profile);
        device.gpu |= arguments["gpu"] == true;
        let words =
            arguments["program"].as_str().into_iter().chain(list(&arguments["args"]).iter().map(text));
        let program = if arguments["program"].is_string() {
            words.map(Into::into).collect()
        } else {
            self.program.clone()
        };
        if program.is_empty() || self.child.is_some() {
            return Err("a session launches one program, which `program` names".into());
        }
        let mut command = device.runner()?;
        command.arg("--").args(program).env("WEFTCL_DEBUGGER", self.folder.path().join("debugger"));
        command.envs(
            arguments["env"].as_object().into_iter().flatten().map(|(name, value)| (name, text(value))),
        );
        arguments["cwd"].as_str().map(|folder| command.current_dir(folder));
        if self.captures_output {
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        let mut child = debugging::spawn_shielded(&mut command)
            .map_err(|problem| format!("cannot start the program: {problem}"))?;
        child.stdout.take().into_iter().for_each(|stream| self.pass_on("stdout", stream));
        child.stderr.take().into_iter().for_each(|stream| self.pass_on("stderr", stream));
        self.child = Some(child);
        self.is_pausing = arguments["stopOnEntry"] == true;
        Ok(())
    }

    fn pass_on(&mut self, category: &'static str, mut stream: impl Read + Send + 'static) {
        let sender = self.sender.clone();
        self.open_streams += 1;
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(length @ 1..) = stream.read(&mut bytes) {
                _ = sender.send(Input::Output(category, String::from_utf8_lossy(&bytes[..length]).into()));
            }
            _ = sender.send(Input::OutputEnds);
        });
    }

    fn look_at_program(&mut self) {
        if let Some(status) = self.child.as_mut().and_then(|child| child.try_wait().ok()?) {
            (self.child, self.ended) = (None, Some((Instant::now(), exit_code(status))));
        }
        if let Some((_, code)) =
            self.ended.take_if(|(time, _)| self.open_streams == 0 || time.elapsed() > PATIENCE)
        {
            // Some editors kill the adapter as soon as they hear of the end.
            _ = std::fs::remove_dir_all(&self.folder);
            self.send(protocol::event("exited", json!({ "exitCode": code })));
            self.send(protocol::event("terminated", json!({})));
        }
    }

    /// `weftcl run` gets the time to print its reports and tidy up.
    fn end_program(&mut self) {
        self.tell_all(&json!({ "command": "terminate" }), None);
        let (Some(child), start) = (&mut self.child, Instant::now()) else { return };
        debugging::ask_to_end(child);
        while matches!(child.try_wait(), Ok(None)) {
            if start.elapsed() > PATIENCE {
                _ = child.kill();
            }
            std::thread::sleep(POLL);
        }
        self.look_at_program();
    }
}

fn capabilities() -> Value {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsFunctionBreakpoints": true,
        "supportsConditionalBreakpoints": true,
        "supportsDataBreakpoints": true,
        "supportsEvaluateForHovers": true,
        "supportsStepBack": true,
        "supportsCompletionsRequest": true,
        "supportsValueFormattingOptions": true,
        "supportsTerminateRequest": true,
    })
}
