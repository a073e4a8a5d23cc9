//! Runs a case on the device directly, where a test can choose the form of the code and look at it.

use weftcl_codegen::{Assumes, Form, Target};
use weftcl_device::{DeviceSettings, optional_passes};
use weftcl_host::config::Native;
use weftcl_host::cpu::Isa;
use weftcl_ir::VerifiedModule;

use super::Case;
use crate::support::tiers;

/// `pick` chooses a form of native code, and a pass to do without.
pub fn check(case: &Case, pick: usize) {
    let module = tiers::compile(&case.source, &case.options);
    check_steps(case, &module);
    for (way, settings) in tiers::all(pick).into_iter().chain([without_a_pass(pick)]) {
        let run = tiers::run(&module, settings, case.range(), &case.inputs);
        case.check_outputs(&run.outputs, &way);
        assert_eq!(run.is_native, settings.native == Native::Always, "{way}: {:?}", run.remarks);
        assert_eq!(run.printed, case.printed, "{way}");
        assert_eq!(run.faults.is_empty(), case.faults.is_empty(), "{way}: {:?}", run.faults);
        // The IR, and what is known of a stray access, depend on the passes.
        if settings.optimize && settings.disabled_passes.is_empty() {
            for text in &case.faults {
                assert!(
                    run.faults.iter().any(|fault| fault.to_string().contains(text)),
                    "{way}: {:?}",
                    run.faults
                );
            }
            for (text, is_wanted) in &case.ir {
                assert_eq!(run.ir.contains(text), *is_wanted, "{text} in\n{}", run.ir);
            }
        }
    }
}

fn without_a_pass(pick: usize) -> (String, DeviceSettings) {
    let name = optional_passes().nth(pick % optional_passes().count()).unwrap();
    let disabled_passes = vec![name.to_owned()].leak();
    (
        format!("native, without {name}"),
        DeviceSettings { disabled_passes, ..DeviceSettings::with_native(Native::Always) },
    )
}

/// The code is made for AVX2 whatever the CPU, since it is only read.
fn check_steps(case: &Case, module: &VerifiedModule) {
    let assumes = if case.assumes_structure { Assumes::Structure } else { Assumes::Values };
    let settings = DeviceSettings {
        assumes,
        form: Form { width: case.width, ..Form::default() },
        target: Target::of(Isa::Avx2),
        ..DeviceSettings::with_native(Native::Off)
    };
    let stages =
        tiers::BoundInputs::new(&case.inputs).launch(module, settings, case.range()).dump_native().unwrap();
    for (step, text, wanted) in &case.steps {
        let place = stages.iter().position(|stage| stage.step == step).unwrap();
        let (before, after) = (&stages[place - 1], &stages[place]);
        let holds = [before, after].map(|stage| stage.text.contains(text));
        assert_eq!(holds, *wanted, "{text} before and after {step}:\n{}\n{}", before.text, after.text);
    }
}
