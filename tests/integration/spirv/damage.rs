//! Malformed and cut modules get an error, and never a panic.

use weftcl_frontend::{BuildStage, Options};

use super::{Assembly, assemble, assert_refused, link};

/// Real compiler output, with something of each kind of instruction.
fn sample() -> Vec<u8> {
    let options = Options::parse(b"-cl-std=CL3.0", BuildStage::Build).unwrap();
    weftcl_frontend::compile(include_bytes!("sample.cl"), &[], &options).unwrap().bytes
}

#[test]
fn errors_name_the_instruction() {
    let refused = |body, reason| Assembly { body, ..Assembly::default() }.assert_refused(reason);
    refused("%x = OpFAdd %int %n %n", "OpFAdd at word");
    refused("%x = OpIAdd %long %n %n", "the result does not have the type");
    refused("OpStore %out %nowhere", "OpStore at word");
    refused("OpStore %n %n", "OpStore at word");
    refused("%x = OpDPdx %int %n", "OpDPdx at word");
    refused("%x = OpExtInst %void %std shuffle %out %nowhere", "shuffle: %");
    refused("OpBranch %n %next = OpLabel", "is not a label");
    refused("OpBranch %next %next = OpLabel %x = OpPhi %int %one %next", "an OpPhi of");
}

#[test]
fn a_value_must_dominate_its_use() {
    let body = "
        %is = OpIEqual %bool %n %one
        OpBranchConditional %is %join %side
        %side = OpLabel  %x = OpIAdd %int %n %n  OpBranch %join
        %join = OpLabel  OpStore %out %x";
    Assembly { body, ..Assembly::default() }.assert_refused("where it is not defined");
}

#[test]
fn what_the_device_lacks_is_named() {
    let refused = |text, reason| assert_refused(link(&[assemble(text)], &[]), reason);
    refused("OpCapability PipeStorage", "the capability PipeStorage");
    refused(
        "OpCapability AsmINTEL OpExtension \"SPV_INTEL_inline_assembly\"",
        "the capability AsmINTEL, or the extension SPV_INTEL_inline_assembly",
    );
    refused("%set = OpExtInstImport \"GLSL.std.450\"", "GLSL.std.450 is not supported");
    refused("OpMemoryModel Physical32 OpenCL", "Physical64");
    let mut bytes = Assembly::default().assemble();
    bytes[5] = 7;
    assert_refused(link(&[bytes], &[]), "SPIR-V 1.7 is not supported");
}

#[test]
fn hints_change_nothing() {
    let annotations = "
        OpCapability MemoryAccessAliasingINTEL
        OpCapability FPFastMathModeINTEL
        OpExtension \"SPV_INTEL_memory_access_aliasing\"
        OpExtension \"SPV_INTEL_fp_fast_math_mode\"
        %domain = OpAliasDomainDeclINTEL
        %scope = OpAliasScopeDeclINTEL %domain
        %list = OpAliasScopeListDeclINTEL %scope";
    let hinted =
        Assembly { annotations, body: "OpStore %out %n NoAliasINTELMask %list", ..Assembly::default() };
    let plain = Assembly { body: "OpStore %out %n", ..Assembly::default() };
    assert_eq!(hinted.link().unwrap().to_string(), plain.link().unwrap().to_string());
}

#[test]
fn a_cut_module_never_gives_a_kernel() {
    let bytes = sample();
    for length in (0..bytes.len()).step_by(4).chain([1, 23, bytes.len() - 1]) {
        let linked = link(&[bytes[..length].to_vec()], &[]);
        assert!(linked.is_err() || linked.unwrap().kernels.is_empty(), "cut at {length}");
    }
}
