//! Reads a trace's commands, and finds its critical path.

mod scale;
mod stats;
mod svg;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Result;

/// Shorter pauses between two chunks of work, in microseconds, are not drawn.
const LONGEST_SEAM: f64 = 50.0;

#[derive(clap::Args)]
pub struct Timeline {
    /// A file that WEFTCL_TRACE wrote. The picture goes to standard output
    trace: PathBuf,
    /// Draw only the commands with these numbers
    #[arg(long, value_name = "FIRST-LAST", value_parser = numbers)]
    commands: Option<RangeInclusive<u64>>,
}

fn numbers(text: &str) -> Result<RangeInclusive<u64>> {
    let range = text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.ok_or("it takes two numbers, such as 1-20".into())
}

/// A command, or what a thread did. Times are in microseconds.
struct TimedSpan {
    category: String,
    name: String,
    /// The trace's process and thread.
    track: (u64, u64),
    start: f64,
    end: f64,
    command: Option<u64>,
    /// Only a command has this time.
    queued: Option<f64>,
    after: Vec<u64>,
    /// The thread that enqueued a command, or set a user event.
    thread: Option<u64>,
    is_native: bool,
    /// Why a kernel is slow.
    remarks: Vec<String>,
    /// Where in the program a command was enqueued.
    site: String,
}

impl TimedSpan {
    fn length(&self) -> f64 {
        self.end - self.start
    }

    fn is_user_event(&self) -> bool {
        self.category == "command" && self.name == "user event"
    }

    /// Returns when the host enqueued the command, or set the user event.
    fn released(&self) -> Option<f64> {
        if self.is_user_event() { Some(self.start) } else { self.queued }
    }

    /// Takes in the same thread's next chunk of the same command, if it follows without a break.
    fn absorb(&mut self, next: &TimedSpan) -> bool {
        let is_same = |span: &TimedSpan| {
            span.category == "work" && (span.track, span.command) == (self.track, self.command)
        };
        let continues = is_same(self) && is_same(next) && next.start - self.end < LONGEST_SEAM;
        self.end = if continues { next.end } else { self.end };
        continues
    }

    fn parse(event: &Value) -> Option<TimedSpan> {
        let (start, details) = (event["ts"].as_f64().filter(|_| event["ph"] == "X")?, &event["args"]);
        Some(TimedSpan {
            category: event["cat"].as_str()?.to_owned(),
            name: event["name"].as_str()?.to_owned(),
            track: track_of(event)?,
            start,
            end: start + event["dur"].as_f64()?,
            command: details["command"].as_u64(),
            thread: details["thread"].as_u64(),
            is_native: details["native"] == true,
            remarks: details["remarks"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(Into::into)
                .collect(),
            site: details["site"].as_str().unwrap_or_default().into(),
            queued: details["queued"].as_f64(),
            after: details["after"].as_array().into_iter().flatten().filter_map(Value::as_u64).collect(),
        })
    }
}

fn track_of(event: &Value) -> Option<(u64, u64)> {
    event["pid"].as_u64().zip(event["tid"].as_u64())
}

struct TraceFile {
    commands: BTreeMap<u64, TimedSpan>,
    /// What threads did meanwhile.
    activities: Vec<TimedSpan>,
    track_names: BTreeMap<(u64, u64), String>,
    /// By thread, the start, end and command of each callback, in their order.
    callbacks: BTreeMap<u64, Vec<(f64, f64, u64)>>,
}

impl TraceFile {
    fn parse(events: &[Value], wanted: &RangeInclusive<u64>) -> TraceFile {
        let spans = events.iter().filter_map(TimedSpan::parse);
        let (commands, mut activities): (Vec<_>, Vec<_>) = spans
            .filter(|span| span.command.is_none_or(|number| wanted.contains(&number)))
            .partition(|span| span.queued.is_some());
        activities.sort_by_key(|span| span.track);
        activities.dedup_by(|next, kept| kept.absorb(next));
        let names = events.iter().filter(|event| event["name"] == "thread_name");
        let mut callbacks = BTreeMap::<u64, Vec<_>>::new();
        for span in activities.iter().filter(|span| span.category == "callback") {
            callbacks
                .entry(span.track.1)
                .or_default()
                .extend(span.command.map(|number| (span.start, span.end, number)));
        }
        TraceFile {
            callbacks,
            commands: commands.into_iter().filter_map(|span| Some((span.command?, span))).collect(),
            activities,
            track_names: names
                .filter_map(|event| Some((track_of(event)?, event["args"]["name"].as_str()?.to_owned())))
                .collect(),
        }
    }

    /// The command in whose callback this one was enqueued or set.
    fn callback_behind(&self, span: &TimedSpan) -> Option<u64> {
        let (own, moment) = (self.callbacks.get(&span.thread?)?, span.released()?);
        let &(_, end, number) = own[..own.partition_point(|&(start, ..)| start <= moment)].last()?;
        (moment <= end).then_some(number)
    }

    /// From the command that ended last, back through whatever each had to wait for longest: a predecessor, the
    /// command whose callback let it go, or one whose end the host had heard of when it did that.
    fn critical_path(&self) -> Vec<u64> {
        let news = self.activities.iter().filter_map(|span| match span.category.as_str() {
            "wait" => Some((span.end, &span.after[..])),
            "callback" => Some((span.start, span.command.as_slice())),
            _ => None,
        });
        let mut news: Vec<_> = news.collect();
        news.sort_by(|a, b| a.0.total_cmp(&b.0));
        let latest = |numbers: &mut dyn Iterator<Item = &u64>, before: f64| {
            let spans = numbers.filter_map(|number| Some((*number, self.commands.get(number)?)));
            spans
                .filter(|(_, span)| span.end < before)
                .max_by(|a, b| a.1.end.total_cmp(&b.1.end))
                .map(|it| it.0)
        };
        let cause = |number: &u64| {
            let span = &self.commands[number];
            let callback = self.callback_behind(span);
            let earlier = &news[..news.partition_point(|&(time, _)| Some(time) <= span.released())];
            // The host's last wait or callback may have been for a command that had long ended.
            let heard =
                earlier.iter().rev().take(if callback.is_some() { 0 } else { 16 }).flat_map(|it| it.1);
            latest(&mut span.after.iter().chain(&callback).chain(heard), span.end)
        };
        std::iter::successors(latest(&mut self.commands.keys(), f64::INFINITY), cause).collect()
    }
}

fn load(path: &Path, wanted: &RangeInclusive<u64>) -> Result<TraceFile> {
    let name = path.display();
    let events: Vec<Value> = serde_json::from_slice(&crate::read(path)?)
        .map_err(|problem| format!("{name} is not a trace: {problem}"))?;
    let trace = TraceFile::parse(&events, wanted);
    if trace.commands.is_empty() {
        return Err(format!("{name} has no command to draw"));
    }
    Ok(trace)
}

pub fn table(path: &Path) -> Result<String> {
    load(path, &(0..=u64::MAX)).map(|trace| stats::table(&trace, &trace.critical_path()))
}

impl Timeline {
    pub fn draw(&self) -> Result<String> {
        let trace = load(&self.trace, &self.commands.clone().unwrap_or(0..=u64::MAX))?;
        Ok(svg::draw(&trace, &trace.critical_path()))
    }
}
