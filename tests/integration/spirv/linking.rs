//! Joining units.

use super::{Assembly, assert_refused, link};

fn caller() -> Vec<u8> {
    let annotations = r#"
        OpDecorate %f LinkageAttributes "f" Import
        OpDecorate %v LinkageAttributes "v" Import"#;
    let declarations = "
        %v = OpVariable %int_ptr CrossWorkgroup
        %getter = OpTypeFunction %int
        %f = OpFunction %int None %getter
        OpFunctionEnd";
    Assembly { annotations, declarations, body: "%got = OpFunctionCall %int %f  OpStore %v %got" }.assemble()
}

/// Exports the function `f`, and a function that nothing calls and that could not be linked.
fn function(body: &str) -> Vec<u8> {
    let declarations = &format!(
        "%getter = OpTypeFunction %int
        %missing = OpFunction %int None %getter  OpFunctionEnd
        %unused = OpFunction %int None %getter
        %a = OpLabel  %b = OpFunctionCall %int %missing  OpReturnValue %b  OpFunctionEnd
        %f = OpFunction %int None %getter  %c = OpLabel  {body}  OpFunctionEnd"
    );
    Assembly { annotations: r#"OpDecorate %f LinkageAttributes "f" Export"#, declarations, body: "" }
        .assemble()
}

fn variable(initial: &str) -> Vec<u8> {
    let declarations = &format!("%v = OpVariable %int_ptr CrossWorkgroup {initial}");
    Assembly { annotations: r#"OpDecorate %v LinkageAttributes "v" Export"#, declarations, body: "" }
        .assemble()
}

#[test]
fn identical_definitions_are_merged_and_unreached_ones_dropped() {
    let units = [caller(), function("OpReturnValue %one"), variable("%two")];
    let module = link(&[units.clone(), units].concat(), &[]).unwrap();
    let names: Vec<_> = module.functions.values().map(|function| &*function.name).collect();
    assert_eq!((names, module.kernels.len()), (vec!["k", "f"], 1));
    assert_eq!(module.globals.values().map(|it| &it.contents[..]).collect::<Vec<_>>(), [[2, 0, 0, 0]]);
}

#[test]
fn different_definitions_are_refused() {
    let [one, two] = ["OpReturnValue %one", "OpReturnValue %two"].map(function);
    assert_refused(link(&[caller(), one, two, variable("")], &[]), "function f has two different");
    assert_refused(link(&[variable("%one"), variable("%two")], &[]), "variable v has two different");
}

#[test]
fn what_is_undefined_is_named() {
    assert_refused(link(&[caller(), variable("")], &[]), "function f is called but not defined");
    assert_refused(link(&[caller(), function("OpReturnValue %one")], &[]), "variable v is used but not");
}

#[test]
fn recursion_is_named() {
    let recursive = function("%again = OpFunctionCall %int %f  OpReturnValue %again");
    assert_refused(link(&[caller(), recursive, variable("")], &[]), "function f is recursive");
}
