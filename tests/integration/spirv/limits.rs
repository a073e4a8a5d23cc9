//! Modules that are large, deep, or small but expensive.

use super::{Assembly, link};

fn numbered(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| line(index, index + 1) + "\n").collect()
}

fn declaring(declarations: &str) -> Assembly<'_> {
    Assembly { declarations, ..Assembly::default() }
}

#[test]
fn long_chains_of_blocks_and_calls_need_little_stack() {
    const LENGTH: usize = 1000;
    let function = |this, body: String| {
        format!("%f{this} = OpFunction %void None %action %l{this} = OpLabel {body} OpReturn OpFunctionEnd")
    };
    let calls =
        numbered(LENGTH, |this, next| function(this, format!("%c{this} = OpFunctionCall %void %f{next}")));
    let blocks = numbered(5 * LENGTH, |this, _| format!("OpBranch %b{this} %b{this} = OpLabel"));
    let declarations = &(calls + &function(LENGTH, blocks));
    let bytes =
        Assembly { annotations: "", declarations, body: "%call = OpFunctionCall %void %f0" }.assemble();
    let small = std::thread::Builder::new().stack_size(64 << 10);
    let module = small.spawn(|| link(&[bytes], &[])).unwrap().join().unwrap().unwrap();
    assert_eq!(module.functions.len(), LENGTH + 2);
}

#[test]
fn the_id_bound_is_not_trusted() {
    let mut bytes = Assembly { body: "OpStore %out %n", ..Assembly::default() }.assemble();
    bytes[12..16].fill(0xff);
    assert_eq!(link(&[bytes], &[]).unwrap().kernels.len(), 1);
}

#[test]
fn types_have_a_depth_and_a_size() {
    let nest = |levels, length| {
        let inner = numbered(levels, |this, next| format!("%t{next} = OpTypeArray %t{this} {length}"));
        format!("%t0 = OpTypeStruct %int {inner}")
    };
    declaring(&nest(63, "%one")).link().unwrap();
    declaring(&nest(64, "%one")).assert_refused("types nest more than 64 deep");
    declaring(&nest(60, "%two")).assert_refused("the type is larger than the limit");
}

#[test]
fn a_huge_variable_costs_only_what_is_initialised() {
    let variable = |members, values| {
        format!(
            "%many = OpConstant %int 1000000000  %array = OpTypeArray %int %many  %nulls = OpConstantNull %array
            %record = OpTypeStruct {members}  %initial = OpConstantComposite %record {values}
            %pointer = OpTypePointer CrossWorkgroup %record  %v = OpVariable %pointer CrossWorkgroup %initial"
        )
    };
    let module = declaring(&variable("%int %array", "%one %nulls")).link().unwrap();
    assert_eq!(
        module.globals.values().map(|it| (it.size, it.contents.len())).next(),
        Some((4_000_000_004, 4))
    );
    declaring(&variable("%array %int", "%nulls %one")).assert_refused("initial values are over the limit");
}

#[test]
fn values_and_their_total_are_bounded() {
    let array = |length| format!("%length = OpConstant %int {length} %array = OpTypeArray %int %length");
    let body = &numbered(1100, |this, _| format!("%u{this} = OpUndef %array"));
    Assembly { annotations: "", declarations: &array(4097), body }.assert_refused("a value of 4097 scalars");
    Assembly { annotations: "", declarations: &array(4096), body }
        .assert_refused("the program expands to over");
}

#[test]
fn constants_that_double_at_each_level_are_bounded() {
    let levels = numbered(36, |this, next| {
        format!(
            "%t{next} = OpTypeArray %t{this} %two %c{next} = OpConstantComposite %t{next} %c{this} %c{this}"
        )
    });
    let declarations = format!(
        "%t0 = OpTypeStruct %char  %byte = OpConstant %char 1  %c0 = OpConstantComposite %t0 %byte {levels}
        %pointer = OpTypePointer CrossWorkgroup %t36  %v = OpVariable %pointer CrossWorkgroup %c36"
    );
    declaring(&declarations).assert_refused("the program expands to over");
}
