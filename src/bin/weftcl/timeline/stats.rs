//! A trace as a table: where the time went, and the critical path.

use std::collections::BTreeMap;

use weftcl_report::counted;

use super::{TimedSpan, TraceFile};

/// Of a longer path, the steps that take the most time are shown.
const SHOWN_STEPS: usize = 12;

#[derive(Default)]
struct StatsRow<'a> {
    count: u64,
    native: u64,
    time: f64,
    /// The remarks on the last launch, when most is known about the kernel.
    remarks: &'a [String],
}

pub fn table(trace: &TraceFile, critical_path: &[u64]) -> String {
    let builds = trace.activities.iter().filter(|span| span.category == "build");
    let mut rows = BTreeMap::<(usize, &str), StatsRow>::new();
    for span in trace.commands.values().filter(|span| !span.is_user_event()).chain(builds) {
        let group = ["kernel", "command"].iter().position(|&kind| kind == span.category).unwrap_or(2);
        let row = rows.entry((group, &span.name)).or_default();
        *row = StatsRow {
            count: row.count + 1,
            native: row.native + u64::from(span.is_native),
            time: row.time + span.length(),
            remarks: &span.remarks,
        };
    }
    let total: f64 = rows.values().map(|row| row.time).sum();
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by(|(a, one), (b, other)| a.0.cmp(&b.0).then(other.time.total_cmp(&one.time)));
    let mut text = format!("{:32} {:>8} {:>12} {:>6}  tier\n", "", "count", "time", "share");
    for ((group, name), StatsRow { count, native, time, remarks }) in rows {
        let (name, tier) = match group {
            0 if native == 0 => (format!("kernel {name}"), "interpreter".into()),
            0 if native == count => (format!("kernel {name}"), "native".into()),
            0 => (format!("kernel {name}"), format!("native for {native}")),
            _ => (name.to_owned(), String::new()),
        };
        let share = 100.0 * time / total.max(f64::MIN_POSITIVE);
        text += format!("{:32} {count:8} {} {share:5.1}%  {tier}", plain(&name), millis(time)).trim_end();
        text.extend(remarks.iter().map(|remark| format!("\n    {}", plain(remark))));
        text += "\n";
    }
    text + &path(trace, critical_path)
}

fn path(trace: &TraceFile, critical_path: &[u64]) -> String {
    let spans: Vec<&TimedSpan> = critical_path.iter().rev().map(|number| &trace.commands[number]).collect();
    let Some(mut ready) = spans.first().and_then(|first| first.queued) else { return String::new() };
    // A command that overlaps the one before counts from that one's end.
    let steps = spans.into_iter().map(|span| {
        let before = std::mem::replace(&mut ready, span.end);
        (span, span.end - span.start.max(before), (span.start - before).max(0.0))
    });
    let mut steps: Vec<_> = steps.collect();
    let (running, waiting) =
        steps.iter().fold((0.0, 0.0), |(ran, waited), step| (ran + step.1, waited + step.2));
    let all = format!("all of {}", counted(steps.len() as u64, "step"));
    steps.sort_by(|a, b| (b.1 + b.2).total_cmp(&(a.1 + a.2)));
    steps.truncate(SHOWN_STEPS);
    steps.sort_by(|a, b| a.0.end.total_cmp(&b.0.end));
    let line =
        |name: &str, running, waiting| format!("{:41} {} {}", plain(name), millis(running), millis(waiting));
    let mut text = format!("\n{:41} {:>12} {:>12}\n", "critical path", "running", "waiting");
    for (span, running, waiting) in steps {
        text += &line(&format!("#{} {}", span.command.unwrap_or(0), span.name), running, waiting);
        text.extend(trace.callback_behind(span).map(|number| format!("  for the callback of #{number}")));
        text.extend((!span.site.is_empty()).then(|| format!("\n    at {}", plain(&span.site))));
        text += "\n";
    }
    text + &line(&all, running, waiting) + "\n"
}

fn millis(micros: f64) -> String {
    format!("{:9.3} ms", micros / 1e3)
}

fn plain(name: &str) -> String {
    name.replace(char::is_control, " ")
}
