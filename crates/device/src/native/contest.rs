//! Lets the clock choose among the forms of one variant. The interpreter is one of them.
//!
//! The cost model's choice starts as the champion. Once it has run several times as long as all its compiles took, the next
//! form is compiled, and the two take turns on real chunks. All forms give the same bits, so only the time can differ.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weftcl_codegen::Form;

use super::compile::Contender;
use super::run::Runner;
use super::store::{Standing, Store};
use super::trial::{HOPELESS, Timing, Trial, WINNING_RATIO};

/// The most forms that a variant is compiled in.
const MAX_CONTENDERS: usize = 5;
/// A variant runs this many times as long as its compiles take.
const PAYBACK: u64 = 4;
/// After this much time in native code, that is compared with the interpreter's speed.
const FIRST_LOOK_NANOS: u64 = 5_000_000;

/// The interpreter must win clearly. It is level with native code only while both wait for memory.
const INTERPRETER_WINNING_RATIO: f64 = 0.75;

/// Stands for the interpreter in place of a contender's number, and for no challenger at all.
const INTERPRETER: usize = MAX_CONTENDERS;
const NOBODY: usize = MAX_CONTENDERS + 1;
/// In place of the time of the next step, when there is none.
const SETTLED: u64 = u64::MAX;

pub struct Contest {
    contenders: [OnceCell<Contender>; MAX_CONTENDERS],
    champion: AtomicUsize,
    challenger: AtomicUsize,
    turns: AtomicU32,
    nanos: AtomicU64,
    /// The least time for a work-item before the first step, in picoseconds. A pause cannot spoil that.
    least_picos: AtomicU64,
    /// When `nanos` has reached this, the next challenger is due.
    next_step: AtomicU64,
    state: Mutex<ContestState>,
    store: Store,
}

struct ContestState {
    standing: Standing,
    trial: Trial,
    has_met_interpreter: bool,
    /// A challenger is being compiled.
    is_waiting: bool,
    verdicts: Vec<String>,
}

/// Who runs a chunk.
#[derive(Clone, Copy)]
pub struct Turn {
    contender: usize,
    pub is_challenge: bool,
}

/// What the owner of a contest must do after a run.
pub enum ContestStep {
    Compile(Form),
    /// A trial has ended, with this result.
    Report(String),
}

impl Contest {
    /// Without a standing, there are no trials.
    pub fn new(first: Contender, standing: Option<Standing>, store: Store) -> Contest {
        let next_step = AtomicU64::new(if standing.is_some() { FIRST_LOOK_NANOS } else { SETTLED });
        let standing = standing.unwrap_or(Standing {
            best: first.form,
            is_interpreter_faster: false,
            untried: Vec::new(),
        });
        let champion = AtomicUsize::new(if standing.is_interpreter_faster { INTERPRETER } else { 0 });
        let (trial, verdicts, turns, nanos) = Default::default();
        let has_met_interpreter = standing.is_interpreter_faster;
        let state =
            Mutex::new(ContestState { standing, trial, has_met_interpreter, is_waiting: false, verdicts });
        let mut contenders: [_; MAX_CONTENDERS] = Default::default();
        contenders[0] = OnceCell::with_value(first);
        Contest {
            contenders,
            champion,
            challenger: AtomicUsize::new(NOBODY),
            turns,
            nanos,
            least_picos: AtomicU64::new(u64::MAX / 2),
            next_step,
            state,
            store,
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The first form's least time for a work-item, in picoseconds, once all trials have ended.
    pub fn settled_picos(&self) -> Option<u64> {
        (self.next_step.load(Relaxed) == SETTLED).then(|| self.least_picos.load(Relaxed))
    }

    /// Only a chunk that is timed may go to a challenger.
    #[inline]
    pub fn next_turn(&self, is_timed: bool) -> Turn {
        let challenger = self.challenger.load(Acquire);
        // A hash decides, since strict turns could fall in step with a pattern in the launches.
        let is_challenge = challenger != NOBODY
            && is_timed
            && self.turns.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9) >> 31 == 1;
        Turn { contender: if is_challenge { challenger } else { self.champion.load(Acquire) }, is_challenge }
    }

    /// The interpreter's turn has none.
    #[inline]
    pub fn runner(&self, turn: Turn) -> Option<&Runner> {
        Some(&self.contenders.get(turn.contender)?.get()?.runner)
    }

    /// `interpreted` is the interpreter's last known time for a work-item, in picoseconds, or zero.
    #[inline]
    pub fn note(
        &self,
        turn: Turn,
        timing: Timing,
        interpreted: u64,
        may_compile: impl FnOnce() -> bool,
    ) -> Option<ContestStep> {
        let next_step = self.next_step.load(Relaxed);
        if next_step == FIRST_LOOK_NANOS {
            self.least_picos.fetch_min(timing.picos_per_item(), Relaxed);
        }
        if next_step == SETTLED || self.nanos.fetch_add(timing.nanos, Relaxed) + timing.nanos < next_step {
            return None;
        }
        self.step(turn, timing, interpreted, may_compile)
    }

    fn step(
        &self,
        turn: Turn,
        timing: Timing,
        interpreted: u64,
        may_compile: impl FnOnce() -> bool,
    ) -> Option<ContestStep> {
        // A time is not worth waiting for, and after a fork the lock may never come free.
        let mut state = self.state.try_lock().filter(|state| !state.is_waiting)?;
        let (champion, challenger) = (self.champion.load(Relaxed), self.challenger.load(Relaxed));
        if challenger != NOBODY {
            let is_current = [champion, challenger].contains(&turn.contender);
            let ratio = is_current.then(|| state.trial.add(turn.contender == challenger, timing))??;
            return Some(ContestStep::Report(self.decide(&mut state, champion, challenger, ratio)));
        }
        // Native code is usually several times faster, and then a trial would only waste time.
        if !std::mem::replace(&mut state.has_met_interpreter, true)
            && (1..2 * self.least_picos.load(Relaxed)).contains(&interpreted)
        {
            // The interpreter can be many times slower than native code, so it must not win by mistake.
            state.trial = Trial::strict();
            self.challenger.store(INTERPRETER, Release);
            return None;
        }
        let compiled = || self.contenders.iter().filter_map(OnceCell::get);
        let due = PAYBACK * compiled().map(|it| it.compile_nanos).sum::<u64>();
        match state.standing.untried.first() {
            Some(&form) if compiled().count() < MAX_CONTENDERS => {
                self.next_step.store(due, Relaxed);
                state.is_waiting = self.nanos.load(Relaxed) >= due && may_compile();
                state.is_waiting.then_some(ContestStep::Compile(form))
            }
            _ => {
                self.next_step.store(SETTLED, Relaxed);
                None
            }
        }
    }

    /// Takes the form that was asked for. One that could not be made is passed over.
    pub fn enter(&self, contender: Option<Contender>) {
        let mut state = self.state.lock();
        state.is_waiting = false;
        match contender.zip(self.contenders.iter().position(|place| place.get().is_none())) {
            Some((contender, number)) => {
                self.contenders[number].get_or_init(|| contender);
                self.challenger.store(number, Release);
            }
            None => state.standing.untried = state.standing.untried.iter().skip(1).copied().collect(),
        }
    }

    fn decide(&self, state: &mut ContestState, champion: usize, challenger: usize, ratio: f64) -> String {
        let contender = |number: usize| self.contenders.get(number)?.get();
        let name =
            |number| contender(number).map_or("the interpreter".into(), |it| it.actual_form().to_string());
        let form = contender(challenger).map(|it| it.form);
        let has_won = ratio < if form.is_some() { WINNING_RATIO } else { INTERPRETER_WINNING_RATIO };
        let width = |number| contender(number).map(|it| it.actual_form().width);
        let is_too_wide = ratio > HOPELESS && width(challenger) > width(champion);
        let is_ruled_out = |untried: Form| is_too_wide && Some(untried.width) > width(challenger);
        state.standing.untried.retain(|&untried| Some(untried) != form && !is_ruled_out(untried));
        if has_won {
            (state.standing.best, state.standing.is_interpreter_faster) =
                (form.unwrap_or(state.standing.best), form.is_none());
            self.champion.store(challenger, Release);
        }
        self.challenger.store(NOBODY, Release);
        state.trial = Trial::default();
        self.store.put_standing(&state.standing);
        let fate = if has_won { "takes over" } else { "is dropped" };
        let verdict =
            format!("{} took {ratio:.2} of the time of {}, and {fate}", name(challenger), name(champion));
        state.verdicts.push(verdict.clone());
        verdict
    }

    /// The results of this process's trials.
    pub fn verdicts(&self) -> Vec<String> {
        self.state.try_lock().map(|state| state.verdicts.clone()).unwrap_or_default()
    }
}
