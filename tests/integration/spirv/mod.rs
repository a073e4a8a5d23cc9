//! The SPIR-V front end, on modules written in assembly. Needs `spirv-as`.

mod damage;
mod launching;
mod limits;
mod linking;
mod lowering;
mod producers;

use std::io::Write;
use std::process::{Command, Stdio};

use weftcl_spirv as spirv;
use weftcl_spirv::{Error, LinkOptions, LinkUnit, Module};

const PREAMBLE: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Linkage
    OpCapability Int64
    %std = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL
"#;

const TYPES: &str = "
    %void = OpTypeVoid
    %bool = OpTypeBool
    %char = OpTypeInt 8 0
    %int = OpTypeInt 32 0
    %long = OpTypeInt 64 0
    %float = OpTypeFloat 32
    %int_ptr = OpTypePointer CrossWorkgroup %int
    %action = OpTypeFunction %void
    %signature = OpTypeFunction %void %int_ptr %int
    %zero = OpConstant %int 0
    %one = OpConstant %int 1
    %two = OpConstant %int 2
";

/// The parts of a module. With a body, it has the kernel `k(global int *%out, int %n)`.
#[derive(Clone, Copy, Default)]
struct Assembly<'a> {
    annotations: &'a str,
    declarations: &'a str,
    body: &'a str,
}

impl Assembly<'_> {
    fn assemble(self) -> Vec<u8> {
        let Assembly { annotations, declarations, body } = self;
        if body.is_empty() {
            return assemble(&format!("{PREAMBLE} {annotations} {TYPES} {declarations}"));
        }
        assemble(&format!(
            "{PREAMBLE} OpEntryPoint Kernel %k \"k\" {annotations} {TYPES} {declarations}
            %k = OpFunction %void None %signature
            %out = OpFunctionParameter %int_ptr
            %n = OpFunctionParameter %int
            %entry = OpLabel {body}
            OpReturn
            OpFunctionEnd"
        ))
    }

    fn link(self) -> Result<weftcl_ir::VerifiedModule, Error> {
        link(&[self.assemble()], &[])
    }

    #[track_caller]
    fn assert_refused(self, reason: &str) {
        assert_refused(self.link(), reason);
    }
}

fn assemble(text: &str) -> Vec<u8> {
    let mut command = Command::new("spirv-as");
    command.args(["--target-env", "spv1.4", "-o", "-", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("spirv-as, of the package spirv-tools, should be installed");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

fn link(binaries: &[Vec<u8>], specializations: &[(u32, u64)]) -> Result<weftcl_ir::VerifiedModule, Error> {
    let modules = binaries.iter().map(|bytes| Module::decode(bytes)).collect::<Result<Vec<_>, _>>()?;
    let units: Vec<_> = modules.iter().map(|module| LinkUnit { module, specializations }).collect();
    spirv::link(&units, &LinkOptions::default())
}

#[track_caller]
fn assert_refused(linked: Result<weftcl_ir::VerifiedModule, Error>, reason: &str) {
    let log = linked.map(|_| ()).expect_err("the module should be refused").to_string();
    assert!(log.contains(reason), "{log}");
}
