//! The messages of the Debug Adapter Protocol, and how they are framed.

use std::io::{self, BufRead, Read, Write};

use serde_json::{Value, json};

const MOST_BYTES: u64 = 64 << 20;
const MOST_HEADER_BYTES: u64 = 1024;

/// The requests that replace a list of breakpoints.
pub const BREAKPOINT_REQUESTS: [&str; 3] = ["setBreakpoints", "setFunctionBreakpoints", "setDataBreakpoints"];
/// The only thread while no kernel is stopped. A client needs one to ask for a pause.
pub const IDLE_THREAD: u64 = 1 << 20;

/// Gives nothing at the end of the input.
pub fn read_message(input: &mut impl BufRead) -> io::Result<Option<Value>> {
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(MOST_HEADER_BYTES).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match line.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => {
                length = value.trim().parse().ok()
            }
            Some(_) => {}
            None => break,
        }
    }
    let length = length.filter(|&length| length <= MOST_BYTES);
    let length = length
        .ok_or_else(|| io::Error::other(format!("a message needs a Content-Length of up to {MOST_BYTES}")))?;
    let message: Value = serde_json::from_reader(input.take(length))?;
    if message.is_object() { Ok(Some(message)) } else { Err(io::Error::other("a message must be an object")) }
}

pub fn write_message(output: &mut impl Write, message: &Value) -> io::Result<()> {
    let body = message.to_string();
    output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    output.flush()
}

pub fn request(seq: u64, command: &str, arguments: Value) -> Value {
    json!({ "seq": seq, "type": "request", "command": command, "arguments": arguments })
}

pub fn event(name: &str, body: Value) -> Value {
    json!({ "type": "event", "event": name, "body": body })
}

pub fn response(request: &Value, result: Result<Value, String>) -> Value {
    let (seq, command) = (&request["seq"], &request["command"]);
    match result {
        Ok(body) => {
            json!({ "type": "response", "request_seq": seq, "command": command, "success": true, "body": body })
        }
        Err(message) => {
            json!({ "type": "response", "request_seq": seq, "command": command, "success": false, "message": message, "body": {} })
        }
    }
}

/// The answer to a request about a kernel while none is stopped.
pub fn idle_answer(request: &Value) -> Result<Value, String> {
    match text(&request["command"]) {
        "threads" => Ok(json!({ "threads": [{ "id": IDLE_THREAD, "name": "kernels" }] })),
        "stackTrace" => Ok(json!({ "stackFrames": [], "totalFrames": 0 })),
        "completions" => Ok(json!({ "targets": [] })),
        _ => Err("no kernel is stopped".into()),
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Tells the lists of breakpoints apart. Those of functions have no source.
pub fn source_key(source: &Value) -> String {
    source["sourceReference"]
        .as_u64()
        .filter(|&it| it > 0)
        .map_or_else(|| text(&source["path"]).into(), |it| format!("#{it}"))
}

pub fn pending_breakpoint(given: &Value) -> Value {
    let mut answer = json!({ "id": given["id"], "verified": false, "reason": "pending", "message": "no kernel that has been launched has this place" });
    if given["line"].is_u64() {
        answer["line"] = given["line"].clone();
    }
    answer
}
