//! Observes the interpreter for a run, and decides at each probe whether that stops.

use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use weftcl_builtins::PixelAccess;
use weftcl_exec::Environment;
use weftcl_interpreter::{ActiveLanes, Column, LaneAccess, Payload, ProbeContext, ProbeObserver};
use weftcl_ir::debug::{NumberType, SourceType};
use weftcl_ir::{Probe, ProbedAccess, SourceProbe};
use weftcl_plan::{Bound, ProbeSites};

use crate::condition::sieve;
use crate::expression::{Number, Printer, SourceValue, Storage};
use crate::goal::{Goal, Halt, Moment};
use crate::group::{Lockstep, Place, Status, locate};
use crate::run::{EndOfPass, Run};
use crate::view::ItemView;
use crate::watch::Watch;

/// A group that runs for so long is taken for the one that hangs. The second time is for all groups together.
const STUCK_AFTER: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(3)];

/// It passes on to the checks whatever is theirs.
pub struct RunObserver<'r, 'a> {
    pub run: &'r mut Run<'a>,
    pub checks: Option<&'r mut dyn ProbeObserver>,
    pub faults_seen: usize,
}

/// A write to watched memory. It is reported at the next probe, when it has happened.
pub struct PendingWrite {
    watch: Watch,
    address: u64,
    item: usize,
    old: SmallVec<[u8; 16]>,
}

/// Something at which a run may stop.
enum Occasion<'a> {
    /// Between two probes, perhaps after a write or a fault.
    Between(Option<Halt>),
    /// The work-items are about to leave the kernel.
    End,
    Line {
        is_entry: bool,
    },
    /// They have left a function, from this place and with these values.
    Returned(Place, &'a [Column]),
    Other,
}

impl Run<'_> {
    fn view<'v>(&'v self, environment: &'v Environment, item: usize) -> ItemView<'v> {
        self.group.view(environment, &self.program.info, item, self.group.items[item].place)
    }

    /// The user's work-item if it is among those that run, or else the first of them.
    fn some_item(&self) -> usize {
        let chosen =
            self.chosen.filter(|&(group, item)| group == self.now.group && self.group.lockstep.has(item));
        chosen.map_or(self.group.lockstep.first(), |(_, item)| item)
    }

    /// The first breakpoint at this line whose condition holds: in one work-item, or else in any that runs.
    fn breakpoint(&self, environment: &Environment, is_entry: bool, only: Option<usize>) -> Option<Halt> {
        let line = self.group.items[self.group.lockstep.first()].place.line;
        let mut here = self.traps.all.iter().filter(|trap| trap.line == line && (is_entry || !trap.is_entry));
        here.find_map(|trap| {
            let parsed = trap.condition.iter().flatten().next();
            let sieve = parsed.map(|it| sieve(it, self.view(environment, self.group.lockstep.first())));
            let test = |item| match &trap.condition {
                None => Ok(true),
                _ if sieve.as_ref().is_some_and(|may_hold| !may_hold(item)) => Ok(false),
                Some(Ok(condition)) => self.view(environment, item).holds(condition),
                Some(Err(problem)) => Err(problem.clone()),
            };
            let others = self.group.lockstep.items().filter(|_| only.is_none());
            let mut answers =
                [only.unwrap_or(self.some_item())].into_iter().chain(others).map(|item| (item, test(item)));
            let (item, answer) = answers.find(|(_, answer)| *answer != Ok(false))?;
            let details = answer
                .err()
                .map(|problem| format!("The condition of breakpoint {} fails: {problem}", trap.id));
            let halt = Halt::new("breakpoint", format!("Breakpoint {}", trap.id), item);
            Some(Halt { breakpoint: Some(trap.id), details: details.unwrap_or_default(), ..halt })
        })
    }

    fn returned(
        &self,
        environment: &Environment,
        from: Place,
        values: &[Column],
        item: usize,
    ) -> Option<String> {
        let ty = self.program.info.function_around(from.scope)?.returns.clone();
        let lane = self.group.lockstep.lane_of(item);
        let number =
            |it: &Column| Number { ty: NumberType { bytes: it.bytes, ..Number::ULONG }, bits: it.get(lane) };
        let numbers = Vec::from_iter(values.iter().map(number));
        if numbers.is_empty() || matches!(ty, SourceType::Void | SourceType::Record(_)) {
            return None;
        }
        let value = SourceValue { ty, ..SourceValue::of_numbers(&numbers) };
        Some(format!("Value returned: {}", Printer::show(&self.view(environment, item), &value, false).ok()?))
    }

    /// What the goal makes of an occasion.
    fn judge(&mut self, environment: &Environment, occasion: Occasion) -> Option<Halt> {
        let (group, lockstep) = (&self.group, &self.group.lockstep);
        let step = |item| Some(Halt::new("step", "", item));
        let halt = match (&self.goal, occasion) {
            (Goal::Revisit(moment, halt), _) => return (self.now >= *moment).then(|| halt.clone()),
            (Goal::Search(search), _) if self.now >= search.before => resume_unwind(Box::new(EndOfPass)),
            (Goal::Search(search), Occasion::Line { .. }) if search.step.is_some() => {
                let is_there =
                    |&(item, deepest): &(usize, usize)| lockstep.has(item) && group.depth(item) <= deepest;
                search
                    .step
                    .filter(|_| self.now.group == search.before.group)
                    .filter(is_there)
                    .and_then(|(item, _)| step(item))
            }
            (Goal::Search(search), _) if search.step.is_some() => None,
            (Goal::Continue | Goal::Search(_), Occasion::Line { is_entry }) => {
                self.breakpoint(environment, is_entry, None)
            }
            (
                Goal::Continue | Goal::Search(_) | Goal::Step { .. } | Goal::Finish { .. },
                Occasion::Between(halt),
            ) => halt,
            (&(Goal::Step { item, .. } | Goal::Finish { item, .. }), Occasion::End) if lockstep.has(item) => {
                Some(Halt::new("step", "End of the kernel", item))
            }
            (&Goal::Step { item, deepest }, Occasion::Line { is_entry }) if lockstep.has(item) => self
                .breakpoint(environment, is_entry, Some(item))
                .or(step(item).filter(|_| group.depth(item) <= deepest)),
            (&Goal::Finish { item, .. }, Occasion::Line { is_entry }) if lockstep.has(item) => {
                self.breakpoint(environment, is_entry, Some(item))
            }
            (&Goal::Finish { item, depth }, Occasion::Returned(from, values))
                if lockstep.has(item) && group.depth(item) < depth =>
            {
                let details = self.returned(environment, from, values, item).unwrap_or_default();
                Some(Halt { details, ..Halt::new("step", "Returned", item) })
            }
            (&Goal::Visit { group: number, item, line }, occasion)
                if number == self.now.group && lockstep.has(item) =>
            {
                match occasion {
                    Occasion::Line { .. } if group.items[item].place.line == line => {
                        Some(Halt::new("goto", "Another work-group", item))
                    }
                    Occasion::End => Some(Halt::new("goto", "End of the kernel", item)),
                    _ => None,
                }
            }
            (&Goal::AnyLine(reason, headline), Occasion::Line { .. }) => {
                Some(Halt::new(reason, headline, self.some_item()))
            }
            _ => None,
        };
        let Goal::Search(search) = &mut self.goal else { return halt };
        search.found = halt.map(|halt| (self.now, halt)).or(search.found.take());
        None
    }

    fn reach(&mut self, environment: &Environment, occasion: Occasion) {
        self.now.tick += 1;
        if let Some(halt) = self.judge(environment, occasion) {
            self.halt(environment, halt);
        }
    }

    fn heed_interruption(&mut self, environment: &Environment) {
        let is_due = match self.goal {
            Goal::Stuck(began) => {
                self.group_began.elapsed() > STUCK_AFTER[0] || began.elapsed() > STUCK_AFTER[1]
            }
            _ => self.session.is_interrupted(),
        };
        if is_due {
            self.halt(environment, Halt::new("pause", "Interrupted", self.some_item()));
        }
    }

    fn note_write(&mut self, context: &ProbeContext, visits: &[LaneAccess], size: u64) {
        for watch in &self.watches {
            let Some(address) = watch.address(context.environment, &self.group) else { continue };
            // Of several lanes, the last one's value stays.
            let Some(visit) =
                visits.iter().rfind(|it| it.address < address + watch.size && address < it.address + size)
            else {
                continue;
            };
            let item = (context.first_item + visit.lane) as usize;
            let earlier = self.pending_write.take().filter(|it| it.address == address).map(|it| it.old);
            let old = earlier.or_else(|| self.view(context.environment, item).read(address, watch.size).ok());
            self.pending_write = old.map(|old| PendingWrite { watch: watch.clone(), address, item, old });
        }
    }

    fn written(&mut self, environment: &Environment) -> Option<Halt> {
        let PendingWrite { watch, address, item, old } = self.pending_write.take()?;
        let own = self.view(environment, item);
        // The type may be another program's, whose variables no pointer of this one leads to.
        let view = if std::ptr::eq(own.info, &*watch.info) {
            own
        } else {
            ItemView { info: &watch.info, live: None, ..own }
        };
        let [old, new] = [old, own.read(address, watch.size).unwrap_or_default()].map(|bytes| {
            let value = SourceValue { ty: watch.ty.clone(), storage: Storage::Bytes(bytes) };
            Printer::show(&view, &value, false).unwrap_or_else(|problem| problem)
        });
        let halt = Halt::new("data breakpoint", format!("Watchpoint {}", watch.id), item);
        Some(Halt {
            details: format!("{} was {old} and is now {new}", watch.expression),
            breakpoint: Some(watch.id),
            ..halt
        })
    }
}

impl RunObserver<'_, '_> {
    /// A finding since the last probe: one that is new to the session, or one that an earlier pass stopped at.
    fn finding(&mut self, environment: &Environment) -> Option<Halt> {
        let (run, reported) = (&mut *self.run, environment.bindings.reported.borrow());
        let moment = Moment { tick: run.now.tick + 1, ..run.now };
        let new = reported[std::mem::replace(&mut self.faults_seen, reported.len())..].iter();
        let faults = new.filter_map(|&source| environment.output.fault(source));
        let findings = faults.filter_map(|fault| Some((fault.finding()?, fault)));
        let findings = Vec::from_iter(findings.filter(|(_, fault)| run.session.is_new_finding(fault.source)));
        if let Some((_, first)) = findings.first() {
            let culprit = locate(first.work_item, environment.launch.range);
            let item = culprit
                .filter(|&(group, _)| group == run.now.group)
                .map_or(run.some_item(), |(_, item)| item);
            let details =
                Vec::from_iter(findings.iter().map(|(check, fault)| format!("{}: {fault}", check.name())))
                    .join("\n");
            run.findings.push((moment, Halt { details, ..Halt::new("exception", "Finding", item) }));
        }
        run.findings.iter().find(|it| it.0 == moment).map(|it| it.1.clone())
    }
}

impl ProbeObserver for RunObserver<'_, '_> {
    fn begin_unit(&mut self, environment: &Environment, sites: &ProbeSites, unit: u64) {
        let run = &mut *self.run;
        (run.now, run.pending_write, run.group_began) =
            (Moment { group: unit, tick: 0 }, None, Instant::now());
        environment.launch.grid.units(unit..unit + 1).for_each(|unit| run.group.begin(environment, unit));
        self.checks.iter_mut().for_each(|checks| checks.begin_unit(environment, sites, unit));
    }

    fn follow(&mut self, context: &ProbeContext, lanes: &ActiveLanes, operands: &[Column]) {
        let (Probe::Source(probe), environment) = (context.site().probe, context.environment) else { return };
        let noticed = self.finding(environment).or_else(|| self.run.written(environment));
        let run = &mut *self.run;
        run.reach(environment, Occasion::Between(noticed));
        run.group.lockstep = Lockstep::of(context, lanes);
        let first = run.group.lockstep.first();
        let before = run.group.items[first];
        let is_end = probe == SourceProbe::Return && run.group.is_outermost(first);
        if is_end && (before.place.line.line != 0 || run.group.depth(first) == 0 && !context.sites.has_lines)
        {
            run.reach(environment, Occasion::End);
        }
        run.group.follow(probe, context, operands);
        let occasion = match probe {
            SourceProbe::Line => Occasion::Line { is_entry: before.place.line.line == 0 },
            SourceProbe::Start if before.status == Status::Unstarted && !context.sites.has_lines => {
                Occasion::Line { is_entry: true }
            }
            SourceProbe::Return if !is_end => Occasion::Returned(before.place, operands),
            _ => Occasion::Other,
        };
        run.reach(environment, occasion);
        if matches!(run.goal, Goal::Step { item, .. } | Goal::Finish { item, .. } if run.group.items[item].status == Status::Ended)
        {
            run.goal = Goal::Continue;
        }
        if matches!(probe, SourceProbe::Line | SourceProbe::Iteration) {
            run.heed_interruption(environment);
        }
    }

    fn wants_access(&mut self, touch: ProbedAccess) -> bool {
        self.checks.is_some() || touch.writes && !self.run.watches.is_empty()
    }

    fn is_idle(&self, bound: Bound, touch: ProbedAccess) -> bool {
        (!touch.writes || self.run.watches.is_empty())
            && self.checks.as_ref().is_none_or(|it| it.is_idle(bound, touch))
    }

    fn access(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        visits: &[LaneAccess],
        bases: Option<Column>,
        payload: Payload,
    ) {
        if let Some(touch) = context.site().probe.access().filter(|touch| touch.writes) {
            self.run.note_write(context, visits, touch.size.into());
        }
        self.checks.iter_mut().for_each(|checks| checks.access(context, bound, visits, bases, payload));
    }

    fn write_part(&mut self, context: &ProbeContext, bound: Bound, visit: LaneAccess, size: u64) {
        self.run.note_write(context, &[visit], size);
        self.checks.iter_mut().for_each(|checks| checks.write_part(context, bound, visit, size));
    }

    fn begin(&mut self, environment: &Environment, sites: &ProbeSites) {
        self.checks.iter_mut().for_each(|checks| checks.begin(environment, sites));
    }

    fn end_unit(&mut self, environment: &Environment) {
        self.checks.iter_mut().for_each(|checks| checks.end_unit(environment));
    }

    fn open_barrier(&mut self, environment: &Environment) {
        self.checks.iter_mut().for_each(|checks| checks.open_barrier(environment));
    }

    fn watches_images(&self, environment: &Environment, is_write: bool) -> bool {
        self.checks.as_ref().is_some_and(|checks| checks.watches_images(environment, is_write))
    }

    fn access_pixels(&mut self, context: &ProbeContext, pixels: &[PixelAccess], sources: &mut [u64]) {
        self.checks.iter_mut().for_each(|checks| checks.access_pixels(context, pixels, sources));
    }

    fn observe(&mut self, context: &ProbeContext, bound: Bound, visits: &[LaneAccess]) {
        self.checks.iter_mut().for_each(|checks| checks.observe(context, bound, visits));
    }

    fn note(&mut self, context: &ProbeContext, lanes: &[u32], operands: &[Column]) -> u64 {
        self.checks.as_mut().map_or(0, |checks| checks.note(context, lanes, operands))
    }

    fn has_unwritten(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        visits: &[LaneAccess],
        size: u64,
    ) -> bool {
        self.checks.as_mut().is_some_and(|checks| checks.has_unwritten(context, bound, visits, size))
    }

    fn shadow(&mut self, context: &ProbeContext, bound: Bound, visit: LaneAccess, size: u64) -> [u64; 2] {
        self.checks.as_mut().map_or([0; 2], |checks| checks.shadow(context, bound, visit, size))
    }

    fn mark_as_read(&self, source: u64, site: u32) -> u64 {
        self.checks.as_ref().map_or(source, |checks| checks.mark_as_read(source, site))
    }
}
