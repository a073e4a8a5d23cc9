//! Reads a trace's commands, and finds its critical path.

mod svg;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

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
struct Span {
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
}

impl Span {
    /// Takes in the same thread's next chunk of the same command, if it follows without a break.
    fn absorb(&mut self, next: &Span) -> bool {
        let is_same =
            |span: &Span| span.category == "work" && (span.track, span.command) == (self.track, self.command);
        let continues = is_same(self) && is_same(next) && next.start - self.end < LONGEST_SEAM;
        self.end = if continues { next.end } else { self.end };
        continues
    }

    fn parse(event: &Value) -> Option<Span> {
        let (start, details) = (event["ts"].as_f64().filter(|_| event["ph"] == "X")?, &event["args"]);
        Some(Span {
            category: event["cat"].as_str()?.to_owned(),
            name: event["name"].as_str()?.to_owned(),
            track: track_of(event)?,
            start,
            end: start + event["dur"].as_f64()?,
            command: details["command"].as_u64(),
            queued: details["queued"].as_f64(),
            after: details["after"].as_array().into_iter().flatten().filter_map(Value::as_u64).collect(),
        })
    }
}

fn track_of(event: &Value) -> Option<(u64, u64)> {
    event["pid"].as_u64().zip(event["tid"].as_u64())
}

struct Trace {
    commands: BTreeMap<u64, Span>,
    /// What threads did meanwhile.
    activities: Vec<Span>,
    track_names: BTreeMap<(u64, u64), String>,
}

impl Trace {
    fn parse(events: &[Value], wanted: &RangeInclusive<u64>) -> Trace {
        let spans = events.iter().filter_map(Span::parse);
        let (commands, mut activities): (Vec<_>, Vec<_>) = spans
            .filter(|span| span.command.is_none_or(|number| wanted.contains(&number)))
            .partition(|span| span.queued.is_some());
        activities.sort_by_key(|span| span.track);
        activities.dedup_by(|next, kept| kept.absorb(next));
        let names = events.iter().filter(|event| event["name"] == "thread_name");
        Trace {
            commands: commands.into_iter().filter_map(|span| Some((span.command?, span))).collect(),
            activities,
            track_names: names
                .filter_map(|event| Some((track_of(event)?, event["args"]["name"].as_str()?.to_owned())))
                .collect(),
        }
    }

    /// From the command that ended last, back through whatever each had to wait for longest: a predecessor,
    /// or a command that the host waited for before it enqueued this one.
    fn critical_path(&self) -> Vec<u64> {
        let mut waits: Vec<_> = self.activities.iter().filter(|span| span.category == "wait").collect();
        waits.sort_by(|a, b| a.end.total_cmp(&b.end));
        let latest = |numbers: &mut dyn Iterator<Item = &u64>, before: f64| {
            let spans = numbers.filter_map(|number| Some((*number, self.commands.get(number)?)));
            spans
                .filter(|(_, span)| span.end < before)
                .max_by(|a, b| a.1.end.total_cmp(&b.1.end))
                .map(|it| it.0)
        };
        let cause = |number: &u64| {
            let span = &self.commands[number];
            let earlier_waits = &waits[..waits.partition_point(|wait| Some(wait.end) <= span.queued)];
            // The last wait may have been for something that had long ended.
            let awaited = earlier_waits.iter().rev().take(16).flat_map(|wait| &wait.after);
            latest(&mut span.after.iter().chain(awaited), span.end)
        };
        std::iter::successors(latest(&mut self.commands.keys(), f64::INFINITY), cause).collect()
    }
}

impl Timeline {
    pub fn draw(&self) -> Result<String> {
        let name = self.trace.display();
        let events: Vec<Value> = serde_json::from_slice(&crate::read(&self.trace)?)
            .map_err(|problem| format!("{name} is not a trace: {problem}"))?;
        let trace = Trace::parse(&events, &self.commands.clone().unwrap_or(0..=u64::MAX));
        if trace.commands.is_empty() {
            return Err(format!("{name} has no command to draw"));
        }
        Ok(svg::draw(&trace, &trace.critical_path()))
    }
}
