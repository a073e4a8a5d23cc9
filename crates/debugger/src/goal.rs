//! Where a launch is to stop next, and why it has stopped.
//!
//! Work-groups run in order on one thread, so a launch does the same each time. A moment in it is a count of probes,
//! and going back is running again to an earlier count.

use std::time::Instant;

use weftcl_ir::SourceLine;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub group: u64,
    pub tick: u64,
}

#[derive(Clone, Debug)]
pub struct Halt {
    /// One of the protocol's words.
    pub reason: &'static str,
    /// A few words that name the cause, unless that is a plain step.
    pub headline: String,
    pub details: String,
    pub item: usize,
    pub breakpoint: Option<u64>,
}

impl Halt {
    pub fn new(reason: &'static str, headline: impl Into<String>, item: usize) -> Halt {
        Halt { reason, headline: headline.into(), details: String::new(), item, breakpoint: None }
    }
}

pub enum Goal {
    /// The next breakpoint, watchpoint or finding.
    Continue,
    /// The work-item's next line that at most `deepest` calls lead to. Its breakpoints count too, and so does its end.
    Step {
        item: usize,
        deepest: usize,
    },
    /// The work-item's return from the function at this depth.
    Finish {
        item: usize,
        depth: usize,
    },
    /// Where a work-item of another group first comes to a line, or else its end.
    Visit {
        group: u64,
        item: usize,
        line: SourceLine,
    },
    /// The next line, for this reason.
    AnyLine(&'static str, &'static str),
    /// Wherever a group is once it has run for a while. The time is that at which the search began.
    Stuck(Instant),
    /// A moment that has been before.
    Revisit(Moment, Halt),
    Search(Box<Search>),
    /// The launch only ran to be looked at.
    Leave,
}

/// Runs up to a moment, to find the last one before it that is of interest.
pub struct Search {
    pub before: Moment,
    /// The group with which its pass began, once it has begun. Zero stands for the first.
    pub since: Option<u64>,
    /// A work-item and a depth, as for [`Goal::Step`]. Without them, it looks for what [`Goal::Continue`] stops at.
    pub step: Option<(usize, usize)>,
    pub found: Option<(Moment, Halt)>,
}

impl Goal {
    pub fn search(before: Moment, step: Option<(usize, usize)>) -> Goal {
        Goal::Search(Box::new(Search { before, since: None, step, found: None }))
    }

    /// The latest moment from which a new pass can reach it.
    pub fn latest_start(&self) -> Moment {
        match self {
            Goal::Revisit(moment, _) => *moment,
            Goal::Search(search) => search.before,
            &Goal::Visit { group, .. } => Moment { group, tick: 1 },
            _ => Moment::default(),
        }
    }

    /// What follows the end of a pass.
    pub fn after_search(self) -> Goal {
        let Goal::Search(search) = self else { return self };
        match *search {
            Search { since: None, .. } => Goal::Search(search),
            Search { found: Some((moment, halt)), .. } => Goal::Revisit(moment, halt),
            Search { step: Some((item, _)), before, .. } => {
                Goal::Revisit(before, Halt::new("step", "No earlier line", item))
            }
            Search { since: Some(0), .. } => Goal::AnyLine("entry", "Start of the launch"),
            Search { since: Some(since), .. } => Goal::search(Moment { group: since, tick: 0 }, None),
        }
    }

    /// Whether a group must run with probes, if that does not depend on breakpoints.
    pub fn needs(&self, number: u64) -> Option<bool> {
        match self {
            Goal::Continue => None,
            Goal::Search(search) if search.step.is_none() && number < search.before.group => None,
            Goal::Revisit(..) | Goal::Search(_) | Goal::Visit { .. } => {
                Some(number >= self.latest_start().group)
            }
            _ => Some(true),
        }
    }
}
