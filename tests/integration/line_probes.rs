//! What an observer of the interpreter sees of a program with probes at its lines and branches.

use std::collections::BTreeMap;
use std::sync::Arc;

use weftcl_exec::{Argument, Grid, Invocation, LaunchOutput, LoadedProgram, NdRange};
use weftcl_frontend::{Binary, BinaryKind, Unit};
use weftcl_interpreter::{ActiveLanes, Column, Interpreter, ProbeContext, ProbeObserver};
use weftcl_ir::{Probe, SourceProbe};
use weftcl_plan::{Optimizer, Plan, PlanKind, PlanOptions};
use weftcl_spirv::SourceProbes;

#[derive(Default)]
struct Counts {
    lines: BTreeMap<u32, usize>,
    ways: BTreeMap<(u32, u8, u16), usize>,
}

impl ProbeObserver for Counts {
    fn follow(&mut self, context: &ProbeContext, lanes: &ActiveLanes, _: &[Column]) {
        let line = context.site().line.line;
        *match context.site().probe {
            Probe::Source(SourceProbe::Way { branch, way }) => {
                self.ways.entry((line, branch, way)).or_default()
            }
            _ => self.lines.entry(line).or_default(),
        } += lanes.count;
    }
}

fn count(source: &str, items: usize) -> Counts {
    let spirv = crate::support::tiers::translate(source, "").into();
    let unit = Unit { spirv, ..Unit::default() };
    let binary = Binary { kind: BinaryKind::Executable, units: vec![unit] };
    let module = Arc::new(binary.link_with(Default::default(), SourceProbes::Counting).unwrap().into_inner());
    let options = PlanOptions { optimize: true, checks: Default::default(), disabled_passes: &[] };
    let plan =
        Plan::new(&Optimizer::new(module.clone(), options), &module.kernels[0], PlanKind::Any).unwrap();
    let range = NdRange { dimensions: 1, offset: [0; 3], global: [items, 1, 1], local: [items, 1, 1] };
    let (program, grid) = (&LoadedProgram::new(module).unwrap(), &Grid::of_groups(&range));
    let arguments: &[Argument] = &[];
    let launch = Invocation { program, kernel: 0, arguments, directory: None, range: &range, grid };
    let (mut counts, output) = (Counts::default(), LaunchOutput::default());
    assert!(
        // SAFETY: the interpreter has only this plan.
        unsafe { Interpreter::new(false).run(&launch, &plan, 0..1, &output, Some(&mut counts), None) }
            .is_ok()
    );
    counts
}

#[test]
fn each_arrival_at_a_line_and_each_way_is_seen() {
    let source = "int twice(int x) { return x > 2 && x < 6 ? 2 * x : x; }
        kernel void k() {
            int id = get_global_id(0), sum = 0;
            for (int i = 0; i < id; i++)
                sum += twice(i);
            switch (id) {
                case 0: sum = 1; break;
                case 99: sum = 2; break;
            }
        }";
    let Counts { lines, ways } = count(source, 8);
    assert_eq!(
        [1, 3, 4, 5, 6, 7, 8].map(|line| lines.get(&line).copied().unwrap_or(0)),
        [28, 8, 36, 28, 8, 1, 0]
    );
    let expected = [(1, 0, 0), (1, 0, 1), (1, 1, 0), (1, 1, 1), (4, 0, 0), (4, 0, 1), (6, 0, 0), (6, 0, 1)];
    assert_eq!(Vec::from_iter(ways), Vec::from_iter(expected.into_iter().zip([10, 18, 9, 1, 28, 8, 7, 1])));
}
