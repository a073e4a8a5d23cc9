//! Draws a row for each track, a bar for each span and a line for each dependency.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::scale::Scale;
use super::{TimedSpan, TraceFile};

const WIDTH: f64 = 880.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 52.0;
const LEGEND: f64 = 18.0;
const ROW: f64 = 30.0;
const BAR: f64 = 20.0;
/// Sets the threads apart from the queues.
const GAP: f64 = 14.0;
const LETTER_WIDTH: f64 = 6.2;
const MARGIN: f64 = 4.0;

const INK: &str = "#24292f";
const FAINT: &str = "#8c959f";
const CRITICAL: &str = "#cf222e";
/// The trace's categories, what the legend calls them, and their colours.
const KINDS: [(&str, &str, &str); 5] = [
    ("kernel", "kernel", "#9ecbff"),
    ("command", "other command", "#f5d68a"),
    ("wait", "host wait", "#eaeef2"),
    ("build", "build", "#d8b9ff"),
    ("callback", "callback", "#aceebb"),
];

struct Picture {
    text: String,
    scale: Scale,
    /// The middle of each track's row.
    rows: BTreeMap<(u64, u64), f64>,
}

pub fn draw(trace: &TraceFile, critical_path: &[u64]) -> String {
    let commands = || trace.commands.values();
    let callbacks = trace.activities.iter().filter(|span| span.category == "callback");
    let scale = Scale::new(commands().chain(callbacks).map(|span| span.start..span.end).collect());
    let Range { start, end } = scale.whole;
    let mut activities: Vec<_> =
        trace.activities.iter().filter(|it| it.end > start && it.start < end).collect();
    // A waiting thread works too, and that goes on top.
    activities.sort_by_key(|span| span.category == "work");

    let queues: BTreeSet<_> = commands().map(|span| span.track).collect();
    let threads: BTreeSet<_> = activities.iter().map(|span| span.track).collect();
    let middle = |row: usize| TOP + (row as f64 + 0.5) * ROW + if row < queues.len() { 0.0 } else { GAP };
    let rows = queues.iter().chain(&threads).enumerate().map(|(row, &track)| (track, middle(row))).collect();
    let bottom = TOP + (queues.len() + threads.len()) as f64 * ROW + GAP;

    let mut picture = Picture { text: String::new(), scale, rows };
    picture.axis(bottom);
    for (track, y) in picture.rows.clone() {
        picture.label(LEFT - 10.0, y, "end", trace.track_names.get(&track).map_or("", String::as_str));
    }
    for span in &activities {
        let command =
            span.command.and_then(|number| trace.commands.get(&number)).filter(|_| span.category == "work");
        picture.bar(span, &command.unwrap_or(span).category, false);
    }
    let on_path: BTreeSet<_> = critical_path.iter().collect();
    for (number, span) in &trace.commands {
        picture.bar(span, &span.category, on_path.contains(number));
        span.after
            .iter()
            .filter_map(|earlier| trace.commands.get(earlier))
            .for_each(|it| picture.link(it, span, FAINT));
    }
    for pair in critical_path.windows(2) {
        let (earlier, later) = (&trace.commands[&pair[1]], &trace.commands[&pair[0]]);
        let is_between = |span: &&&TimedSpan| {
            let is_running = later.released().is_some_and(|time| (span.start..=span.end).contains(&time));
            span.category == "callback"
                && span.command == Some(pair[1])
                && Some(span.track.1) == later.thread
                && is_running
        };
        match activities.iter().find(is_between) {
            Some(callback) => {
                picture.bar(callback, "callback", true);
                picture.link(earlier, callback, CRITICAL);
                picture.link(callback, later, CRITICAL);
            }
            None => picture.link(earlier, later, CRITICAL),
        }
    }
    for &track in &queues {
        picture.name_bars(commands().filter(|span| span.track == track).collect());
    }
    for &track in &threads {
        picture.name_bars(
            activities.iter().copied().filter(|it| it.track == track && it.category == "callback").collect(),
        );
    }
    picture.legend(&commands().chain(activities).map(|span| span.category.as_str()).collect());

    let height = bottom + 30.0;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' viewBox='0 0 {WIDTH} {height}' \
         font-family='sans-serif' font-size='11'>\n<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
        picture.text
    )
}

impl Picture {
    fn x(&self, time: f64) -> f64 {
        LEFT + self.scale.place(time) * (RIGHT - LEFT)
    }

    fn label(&mut self, x: f64, middle: f64, anchor: &str, text: &str) {
        let (y, text) = (middle + 4.0, escape(text));
        self.text += &format!("<text x='{x:.1}' y='{y}' text-anchor='{anchor}' fill='{INK}'>{text}</text>\n");
    }

    fn line(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str) {
        self.text += &format!("<path d='M{x1:.1} {y1}L{x2:.1} {y2}' stroke='{colour}'/>\n");
    }

    fn rectangle(
        &mut self,
        [x, middle]: [f64; 2],
        [width, height]: [f64; 2],
        [fill, stroke]: [&str; 2],
        title: &str,
    ) {
        let (y, title) = (middle - height / 2.0, escape(title));
        self.text += &format!(
            "<rect x='{x:.1}' y='{y}' width='{width:.1}' height='{height}' fill='{fill}' stroke='{stroke}'>\
             <title>{title}</title></rect>\n"
        );
    }

    /// Ticks fall on 1, 2 or 5 times a power of ten. A grey band stands for a pause.
    fn axis(&mut self, bottom: f64) {
        let (length, origin) = (self.scale.shown, self.scale.whole.start);
        let power = 10f64.powf((length / 10.0).log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|factor| length / (factor * power) <= 10.0).unwrap_or(10.0)
                * power;
        let (unit, size) = if self.scale.whole.end - origin >= 1e3 { ("ms", 1e3) } else { ("µs", 1.0) };
        let (decimals, mut free) = ((-(step / size).log10().floor()).max(0.0) as usize, 0.0);
        let ticks = |part: Range<f64>| {
            let first = ((part.start - origin) / step).ceil();
            (0..=10)
                .map(move |tick| (first + f64::from(tick)) * step)
                .filter(move |time| origin + time <= part.end)
        };
        for time in self.scale.parts().flat_map(ticks).collect::<Vec<_>>() {
            let (x, text) = (self.x(origin + time), format!("{:.decimals$} {unit}", time / size));
            self.line([x, TOP], [x, bottom], "#e4e8ec");
            if x - width_of(&text) / 2.0 > free {
                self.label(x, bottom + 12.0, "middle", &text);
                free = x + width_of(&text) / 2.0;
            }
        }
        for cut in self.scale.cuts.clone() {
            let (left, right) = (self.x(cut.start), self.x(cut.end));
            let text = format!("{:.1} {unit} idle", (cut.end - cut.start) / size);
            self.rectangle(
                [left, TOP.midpoint(bottom)],
                [right - left, bottom - TOP],
                ["#d0d7de", "none"],
                &text,
            );
            self.label(left.midpoint(right), TOP - 9.0, "middle", &text);
        }
    }

    fn bar(&mut self, span: &TimedSpan, category: &str, is_critical: bool) {
        let (x, y) = (self.x(span.start), self.rows[&span.track]);
        let width = (self.x(span.end) - x).max(0.5);
        let fill = KINDS.iter().find(|kind| kind.0 == category).map_or(FAINT, |kind| kind.2);
        let is_command = span.queued.is_some();
        let stroke = if is_critical {
            CRITICAL
        } else if is_command {
            FAINT
        } else {
            "none"
        };
        let number = span.command.map(|number| format!("#{number} ")).unwrap_or_default();
        let site = if span.site.is_empty() { String::new() } else { format!(", at {}", span.site) };
        let title = format!("{number}{}: {:.1} µs{site}", span.name, span.length());
        self.rectangle([x, y], [width, BAR], [fill, stroke], &title);
    }

    /// Puts the longest name that fits inside each bar of a track, or else in the room after it or before it.
    fn name_bars(&mut self, mut spans: Vec<&TimedSpan>) {
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut free = LEFT;
        for (index, span) in spans.iter().enumerate() {
            let (left, right, y) = (self.x(span.start), self.x(span.end), self.rows[&span.track]);
            let next = spans.get(index + 1).map_or(WIDTH, |next| self.x(next.start));
            let (number, word) =
                (format!("#{}", span.command.unwrap_or(0)), span.name.split(' ').next().unwrap_or_default());
            let names = [format!("{number} {}", span.name), format!("{number} {word}"), number];
            let places = |name: &String| {
                let width = width_of(name) + MARGIN;
                let starts = [
                    (left.midpoint(right) - width / 2.0, width <= right - left),
                    (right, right + width <= next),
                    (left - width, left - width >= free),
                ];
                starts
                    .into_iter()
                    .find(|&(_, fits)| fits)
                    .map(|(start, _)| (start + width / 2.0, start + width))
            };
            let found = names.iter().find_map(|name| Some((name, places(name)?)));
            free = found.map_or(right, |(_, (_, end))| right.max(end));
            found.inspect(|&(name, (middle, _))| self.label(middle, y, "middle", name));
        }
    }

    fn link(&mut self, from: &TimedSpan, to: &TimedSpan, colour: &str) {
        self.line(
            [self.x(from.end), self.rows[&from.track]],
            [self.x(to.start.max(from.end)), self.rows[&to.track]],
            colour,
        );
    }

    fn legend(&mut self, categories: &BTreeSet<&str>) {
        let kinds =
            KINDS.iter().filter(|kind| categories.contains(kind.0)).map(|kind| (kind.1, [kind.2, FAINT]));
        let mut x = LEFT;
        for (name, colours) in kinds.chain([("critical path", ["white", CRITICAL])]) {
            self.rectangle([x, LEGEND], [14.0, 10.0], colours, name);
            self.label(x + 20.0, LEGEND, "start", name);
            x += 42.0 + width_of(name);
        }
    }
}

fn width_of(text: &str) -> f64 {
    text.chars().count() as f64 * LETTER_WIDTH
}

fn escape(text: &str) -> String {
    // XML has no way to write these.
    let is_forbidden = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(is_forbidden, " ")
}
