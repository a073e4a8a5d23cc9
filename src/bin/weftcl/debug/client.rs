//! One run of the program, as a client of the protocol sees it.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};
use weftcl_debugger::protocol::{self, text};

use super::DebugCommand;
use super::adapter::{Adapter, Input};
use crate::Result;

const POLL: Duration = Duration::from_millis(20);
const GONE: &str = "the program has gone";

/// The program ends with it.
pub struct Client {
    requests: Sender<Input>,
    messages: Receiver<Value>,
    /// The events that came while a response was awaited.
    events: VecDeque<Value>,
    seq: u64,
    adapter: Option<JoinHandle<Result<()>>>,
}

impl Client {
    pub fn new(options: &DebugCommand) -> Result<Client> {
        let ((requests, inbox), (replies, messages)) = (mpsc::channel(), mpsc::channel());
        let (device, program, sender) = (options.device.clone(), options.program.clone(), requests.clone());
        let adapter = std::thread::spawn(move || {
            let reply = Box::new(move |message| _ = replies.send(message));
            Adapter::new(device, program, false, sender, reply).map(|adapter| adapter.serve(&inbox))
        });
        let mut client =
            Client { requests, messages, events: VecDeque::new(), seq: 0, adapter: Some(adapter) };
        match client.ask("initialize", json!({ "adapterID": "weftcl" })) {
            Ok(_) => Ok(client),
            Err(problem) => {
                Err(client.adapter.take().and_then(|it| it.join().ok()?.err()).unwrap_or(problem))
            }
        }
    }

    pub fn ask(&mut self, command: &str, arguments: Value) -> Result<Value> {
        self.seq += 1;
        self.requests
            .send(Input::Client(protocol::request(self.seq, command, arguments)))
            .map_err(|_| GONE)?;
        loop {
            let mut message = self.messages.recv().map_err(|_| GONE)?;
            match message["success"].as_bool() {
                Some(true) => return Ok(message["body"].take()),
                Some(false) => return Err(text(&message["message"]).into()),
                None => self.events.push_back(message),
            }
        }
    }

    /// Gives nothing if none comes soon.
    pub fn next_event(&mut self) -> Result<Option<Value>> {
        match self.events.pop_front().map_or_else(|| self.messages.recv_timeout(POLL), Ok) {
            Err(RecvTimeoutError::Disconnected) => Err(GONE.into()),
            result => Ok(result.ok()),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.requests.send(Input::ClientGone);
        self.adapter.take().map(JoinHandle::join);
    }
}
