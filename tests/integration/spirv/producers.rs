//! What the compilers of Julia, HIP and SYCL put in their modules, run in both tiers.

use weftcl_exec::{FaultKind, NdRange};
use weftcl_host::config::Native;

use super::Assembly;
use crate::support::tiers::{self, Input, Run};

/// Runs `items` work-items on a buffer of these bytes, with `%n` set to `n`.
fn run(source: Assembly<'_>, items: usize, bytes: &[u8], n: i32, check: impl Fn(&[u8], &Run)) {
    let (module, size) = (source.link().unwrap(), [items, 1, 1]);
    let range = NdRange { dimensions: 1, offset: [0; 3], global: size, local: size };
    for (_, settings) in tiers::all(0) {
        let run = tiers::run(
            &module,
            settings,
            range,
            &[Input::Buffer(bytes.to_vec()), Input::Value(n.to_le_bytes().into())],
        );
        let Input::Buffer(result) = &run.outputs[0] else { unreachable!() };
        assert_eq!(run.is_native, settings.native == Native::Always);
        check(result, &run);
    }
}

#[test]
fn integers_of_any_width_compute_as_rust_does() {
    type Rule = fn(i128, i128, u128, u128) -> Option<u128>;
    let rules: [(&str, Rule); 9] = [
        ("IAdd", |_, _, a, b| Some(a.wrapping_add(b))),
        ("ISub", |_, _, a, b| Some(a.wrapping_sub(b))),
        ("IMul", |_, _, a, b| Some(a.wrapping_mul(b))),
        ("UDiv", |_, _, a, b| a.checked_div(b)),
        ("UMod", |_, _, a, b| a.checked_rem(b)),
        ("SDiv", |a, b, _, _| a.checked_div(b).map(|it| it as u128)),
        ("SRem", |a, b, _, _| a.checked_rem(b).map(|it| it as u128)),
        ("SMod", |a, b, _, _| {
            a.checked_rem(b).map(|it| if it != 0 && (it < 0) != (b < 0) { it + b } else { it } as u128)
        }),
        ("BitwiseXor", |_, _, a, b| Some(a ^ b)),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for bits in [5, 24, 56, 65, 100, 128] {
        let (unused, slots) = (128 - bits, rules.len() + 4);
        let declarations = format!(
            "%wide = OpTypeInt {bits} 0  %wide_ptr = OpTypePointer CrossWorkgroup %wide  %three = OpConstant %int 3 {}",
            String::from_iter((0..slots).map(|slot| format!("%at{slot} = OpConstant %int {}\n", 4 * slot)))
        );
        let places = (0..slots).map(|it| {
            format!("%w{it} = OpPtrAccessChain %int_ptr %out %at{it}  %p{it} = OpBitcast %wide_ptr %w{it}\n")
        });
        let results = (4..)
            .zip(rules)
            .map(|(it, (op, _))| format!("%r{it} = Op{op} %wide %a %b  OpStore %p{it} %r{it}\n"));
        let body = format!(
            "{} %a = OpLoad %wide %p0  %b = OpLoad %wide %p1 {}
            %less = OpSLessThan %bool %a %b  %least = OpSelect %wide %less %a %b  OpStore %p2 %least
            %shifted = OpShiftRightArithmetic %wide %a %three  OpStore %p3 %shifted",
            String::from_iter(places),
            String::from_iter(results)
        );
        let given = [random.u128(..), random.u128(..) >> random.u32(0..unused + bits / 2) | 2];
        let [(a, ua), (b, ub)] = given.map(|it| ((it << unused) as i128 >> unused, it << unused >> unused));
        let mut bytes = given.map(u128::to_le_bytes).concat();
        bytes.resize(16 * slots, 0xaa);
        run(
            Assembly { declarations: &declarations, body: &body, annotations: "" },
            1,
            &bytes,
            0,
            |result, _| {
                let expected = [a.min(b) as u128, (a >> 3) as u128]
                    .into_iter()
                    .chain(rules.map(|(_, rule)| rule(a, b, ua, ub).unwrap()));
                for (index, (got, expected)) in result.as_chunks().0[2..].iter().zip(expected).enumerate() {
                    assert_eq!(
                        u128::from_le_bytes(*got) << unused,
                        expected << unused,
                        "result {index} of {bits} bits"
                    );
                    assert!(
                        got[bits.div_ceil(8) as usize..].iter().all(|&byte| byte == 0xaa),
                        "a store of {bits} bits is too long"
                    );
                }
            },
        );
    }
}

#[test]
fn arrays_of_run_time_length_lie_apart_and_fail_the_launch_if_too_long() {
    let body = "
        %mark = OpSaveMemoryINTEL %own_ptr
        %gone = OpVariableLengthArrayINTEL %own_ptr %n
        OpRestoreMemoryINTEL %mark
        %first = OpVariableLengthArrayINTEL %own_ptr %n
        %second = OpVariableLengthArrayINTEL %own_ptr %n
        %last = OpISub %int %n %one
        %end = OpPtrAccessChain %own_ptr %first %last
        OpStore %end %n
        OpStore %second %two
        %kept = OpLoad %int %end
        OpStore %out %kept";
    let source = Assembly { declarations: "%own_ptr = OpTypePointer Function %int", body, annotations: "" };
    run(source, 1, &[0; 4], 8000, |result, run| {
        assert!(result == 8000i32.to_le_bytes() && run.faults.is_empty())
    });
    run(source, 1, &[0; 4], 9000, |_, run| {
        assert!(run.faults.iter().any(|it| it.source.kind == FaultKind::Abort))
    });
}

#[test]
fn atomics_on_a_half_leave_its_neighbours_alone() {
    let declarations =
        "%half = OpTypeFloat 16  %half_ptr = OpTypePointer CrossWorkgroup %half  %step = OpConstant %half 1";
    let body = "
        %halves = OpBitcast %half_ptr %out
        %third = OpPtrAccessChain %half_ptr %halves %two
        %old = OpAtomicFAddEXT %half %third %one %zero %step
        %less = OpAtomicFMaxEXT %half %halves %one %zero %old";
    run(Assembly { declarations, body, annotations: "" }, 65, &[0, 0, 7, 7, 0, 0], 0, |result, run| {
        assert!(result == [0, 0x54, 7, 7, 0x10, 0x54] && run.faults.is_empty(), "{result:x?}");
    });
}

#[test]
fn a_bfloat16_rounds_to_even() {
    // The assembler is older than these two instructions.
    let declarations = "%short = OpTypeInt 16 0";
    let body = "
        %given = OpBitcast %float %n
        %narrow = OpConvertFToU %short %given
        %wide = OpConvertUToF %float %narrow
        %bits = OpBitcast %int %wide
        OpStore %out %bits";
    let mut module = Assembly { declarations, body, annotations: "" }.assemble();
    for word in module.as_chunks_mut().0 {
        match u32::from_le_bytes(*word) {
            0x4_006d => *word = 0x4_17e4u32.to_le_bytes(),
            0x4_0070 => *word = 0x4_17e5u32.to_le_bytes(),
            _ => {}
        }
    }
    let (module, one) = (super::link(&[module], &[]).unwrap(), [1; 3]);
    let range = NdRange { dimensions: 1, offset: [0; 3], global: one, local: one };
    for (given, expected) in
        [(0x3f80_8000u32, 0x3f80_0000u32), (0x3f81_8000, 0x3f82_0000), (0x7f80_0001, 0x7fc0_0000)]
    {
        let inputs = [Input::Buffer(vec![0; 4]), Input::Value(given.to_le_bytes().into())];
        let run = tiers::run(&module, tiers::all(0)[0].1, range, &inputs);
        assert!(matches!(&run.outputs[0], Input::Buffer(bytes) if *bytes == expected.to_le_bytes()));
    }
}

#[test]
fn an_assertion_names_its_condition_and_line() {
    let declaration = "
        %x = OpConstant %char 120
        %text_type = OpTypeArray %char %one
        %letters = OpConstantComposite %text_type %x
        %text_ptr = OpTypePointer CrossWorkgroup %text_type
        %early = OpSpecConstantOp %text_ptr Bitcast %text
        %text = OpVariable %text_ptr CrossWorkgroup %letters
        %failing = OpTypeFunction %void %text_ptr %text_ptr %int
        %fail = OpFunction %void None %failing
        %a = OpFunctionParameter %text_ptr
        %b = OpFunctionParameter %text_ptr
        %c = OpFunctionParameter %int";
    let body = "%nothing = OpFunctionCall %void %fail %early %text %n";
    for (annotations, definition) in [
        (r#"OpDecorate %fail LinkageAttributes "__assert_fail" Import"#, ""),
        (r#"OpName %fail "__devicelib_assert_fail""#, "%silent = OpLabel OpReturn"),
    ] {
        let declarations = &format!("{declaration} {definition} OpFunctionEnd");
        run(Assembly { annotations, declarations, body }, 1, &[0; 4], 12, |_, run| {
            assert!(run.faults[0].what.contains("fails the assertion `x` at x:12"), "{}", run.faults[0]);
        });
    }
}

#[test]
fn a_variable_has_the_name_and_access_that_it_declares_for_the_host() {
    let (draft, registered) = (6147, 6188);
    let (none, read, write, both) = ((false, false), (true, false), (false, true), (true, true));
    for (decoration, modes) in [(draft, [read, write, both, none]), (registered, [none, read, write, both])] {
        for (mode, expected) in modes.into_iter().enumerate() {
            let annotations = format!(
                r#"OpCapability !6146  OpCapability !6187  OpExtension "SPV_INTEL_global_variable_decorations"
                OpDecorate %other LinkageAttributes "total" Export  OpDecorate %own !{decoration} !{mode} "total""#
            );
            let declarations = "%other = OpVariable %int_ptr CrossWorkgroup %one  %own = OpVariable %int_ptr CrossWorkgroup %two";
            let module = Assembly { annotations: &annotations, declarations, body: "" }.link().unwrap();
            let variable = module.host_variables.iter().find(|variable| &*variable.name == "total").unwrap();
            assert_eq!(module.globals[variable.global].contents, 2i32.to_le_bytes());
            assert_eq!((variable.access.reads, variable.access.writes), expected);
        }
    }
}

#[test]
fn a_composite_may_continue_in_further_instructions() {
    let annotations = r#"OpCapability !6089  OpExtension "SPV_INTEL_long_composites""#;
    let declarations = "
        %triple = OpTypeStruct %int  OpTypeStructContinuedINTEL %int %int
        %triple_ptr = OpTypePointer CrossWorkgroup %triple
        %values = OpConstantComposite %triple %two
        OpConstantCompositeContinuedINTEL %zero  OpConstantCompositeContinuedINTEL %one";
    let body = "%place = OpBitcast %triple_ptr %out  OpStore %place %values";
    run(Assembly { annotations, declarations, body }, 1, &[9; 12], 0, |bytes, _| {
        assert_eq!(bytes, [2, 0, 1].map(i32::to_le_bytes).concat());
    });
    Assembly { declarations: "OpConstantCompositeContinuedINTEL %one", ..Assembly::default() }
        .assert_refused("follows no struct or composite");
}
