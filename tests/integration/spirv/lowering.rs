//! What instructions turn into.

use insta::assert_snapshot;
use weftcl_ir::{AddressSpace, ParameterKind, Type};
use weftcl_spirv::Module;

use super::{Assembly, link};

fn lowered(source: Assembly<'_>) -> String {
    source.link().unwrap().to_string()
}

#[test]
fn switch_with_phis_and_blocks_out_of_order() {
    let body = "
        OpSwitch %n %other 9 %join 3 %join 1 %early 7 %early 5 %other
        %late = OpLabel
        %square = OpIMul %int %sum %sum
        OpBranch %join
        %early = OpLabel
        %sum = OpIAdd %int %n %one
        OpBranch %late
        %unreached = OpLabel
        OpBranch %join
        %other = OpLabel
        OpUnreachable
        %join = OpLabel
        %result = OpPhi %int %zero %entry %square %late %zero %entry %two %unreached
        OpStore %out %result";
    assert_snapshot!(lowered(Assembly { body, ..Assembly::default() }));
}

#[test]
fn struct_layout_and_copy_with_padding() {
    let declarations = "
        %float3 = OpTypeVector %float 3
        %pair = OpTypeArray %char %two
        %record = OpTypeStruct %pair %float3
        %record_ptr = OpTypePointer CrossWorkgroup %record
        %char_ptr = OpTypePointer CrossWorkgroup %char
        %size = OpConstant %long 32";
    let body = "
        %records = OpBitcast %record_ptr %out
        %byte = OpPtrAccessChain %char_ptr %records %n %zero %one
        %first = OpBitcast %char_ptr %records
        OpCopyMemorySized %first %byte %size";
    assert_snapshot!(lowered(Assembly { declarations, body, ..Assembly::default() }));
}

#[test]
fn struct_by_value_is_copied_once() {
    let annotations = r#"
        OpName %reads "reads" OpName %writes "writes"
        OpDecorate %read FuncParamAttr ByVal
        OpDecorate %written FuncParamAttr ByVal"#;
    let declarations = "
        %record = OpTypeStruct %int
        %record_ptr = OpTypePointer Function %record
        %field_ptr = OpTypePointer Function %int
        %taker = OpTypeFunction %void %record_ptr
        %reads = OpFunction %void None %taker
        %read = OpFunctionParameter %record_ptr
        %a = OpLabel
        %b = OpFunctionCall %void %writes %read
        OpReturn
        OpFunctionEnd
        %writes = OpFunction %void None %taker
        %written = OpFunctionParameter %record_ptr
        %c = OpLabel
        %field = OpAccessChain %field_ptr %written %zero
        OpStore %field %one
        OpReturn
        OpFunctionEnd";
    let body = "%own = OpVariable %record_ptr Function  %d = OpFunctionCall %void %reads %own";
    assert_snapshot!(lowered(Assembly { annotations, declarations, body }));
}

#[test]
fn specialisation_reaches_operations_and_array_lengths() {
    let declarations = "
        %count = OpSpecConstant %int 3
        %twice = OpSpecConstantOp %int IMul %count %two
        %array = OpTypeArray %int %twice
        %array_ptr = OpTypePointer Workgroup %array
        %shared = OpVariable %array_ptr Workgroup";
    let bytes = Assembly { annotations: "OpDecorate %count SpecId 7", declarations, body: "" }.assemble();
    let module = Module::decode(&bytes).unwrap();
    assert_eq!([7, 8].map(|id| module.specialization_constant_size(id)), [Some(4), None]);
    let size =
        |given| link(std::slice::from_ref(&bytes), given).unwrap().globals.values().next().unwrap().size;
    assert_eq!([size(&[]), size(&[(7, 10)])], [24, 80]);
}

#[test]
fn initial_values_hold_addresses() {
    let declarations = "
        %array = OpTypeArray %int %two
        %array_ptr = OpTypePointer CrossWorkgroup %array
        %record = OpTypeStruct %int %int_ptr %int_ptr
        %record_ptr = OpTypePointer CrossWorkgroup %record
        %numbers = OpVariable %array_ptr CrossWorkgroup
        %second = OpSpecConstantOp %int_ptr InBoundsPtrAccessChain %numbers %zero %one
        %initial = OpSpecConstantComposite %record %two %second %later
        %holder = OpVariable %record_ptr CrossWorkgroup %initial
        %later = OpVariable %int_ptr CrossWorkgroup";
    let module = Assembly { declarations, ..Assembly::default() }.link().unwrap();
    let ids: Vec<_> = module.globals.keys().collect();
    let holder = &module.globals[ids[1]];
    assert_eq!((holder.size, &holder.contents[..4]), (24, &[2, 0, 0, 0][..]));
    let relocations: Vec<_> = holder.relocations.iter().map(|it| (it.offset, it.target, it.addend)).collect();
    assert_eq!(relocations, [(8, ids[0], 4), (16, ids[2], 0)]);
}

#[test]
fn a_step_to_a_pointer_to_bytes_counts_bytes() {
    let declarations = "
        %char_ptr = OpTypePointer CrossWorkgroup %char
        %holder_ptr = OpTypePointer CrossWorkgroup %char_ptr
        %number = OpVariable %int_ptr CrossWorkgroup
        %inside = OpSpecConstantOp %char_ptr PtrAccessChain %number %two
        %holder = OpVariable %holder_ptr CrossWorkgroup %inside";
    let bytes = Assembly { declarations, ..Assembly::default() }.assemble();
    assert!(weftcl_spirv::listing(&bytes).unwrap().contains(" PtrAccessChain %"));
    for minor in [4, 5, 6] {
        let module = link(&[[&bytes[..5], &[minor], &bytes[6..]].concat()], &[]).unwrap();
        assert_eq!(module.globals.values().last().unwrap().relocations[0].addend, 2);
    }
}

#[test]
fn a_kernel_may_require_a_count_of_sub_groups() {
    let with = |annotations| Assembly { annotations, declarations: "", body: "OpStore %out %n" };
    let count = |annotations| with(annotations).link().unwrap().kernels[0].required_sub_groups;
    assert_eq!(count(""), None);
    assert_eq!(count("OpExecutionMode %k SubgroupsPerWorkgroup 3"), Some(3));
    assert_eq!(count("OpExecutionModeId %k SubgroupsPerWorkgroupId %two"), Some(2));
    with("OpExecutionMode %k SubgroupsPerWorkgroup 0").assert_refused("no sub-groups");
}

#[test]
fn kernels_keep_their_signature_and_lines() {
    let annotations = r#"
        OpExecutionMode %k LocalSize 8 2 1
        %file = OpString "a.cl"
        %types = OpString "kernel_arg_type.k.pair<int,int>*,uint,"
        %qualifiers = OpString "kernel_arg_type_qual.k.restrict const,,"
        OpName %n "count""#;
    let module = Assembly { annotations, declarations: "", body: "OpLine %file 12 1  OpStore %out %n" }
        .link()
        .unwrap();
    let kernel = &module.kernels[0];
    assert_eq!(
        (kernel.required_group_size, &*kernel.attributes),
        (Some([8, 2, 1]), "reqd_work_group_size(8,2,1)")
    );
    let [out, count] = &kernel.parameters[..] else { panic!("{kernel:?}") };
    assert_eq!(
        (&out.kind, &*out.type_name),
        (&ParameterKind::Pointer(AddressSpace::Global), "pair<int,int>*")
    );
    assert!(out.qualifiers.is_const && out.qualifiers.is_restrict && !out.qualifiers.is_volatile);
    assert_eq!(
        (&count.kind, &*count.name),
        (&ParameterKind::Value { size: 4, element: Type::I32, count: 1 }, "count")
    );
    let line = module.functions[kernel.function].all_insts().next().unwrap().line;
    assert_eq!((&*module.files[line.file as usize], line.line), ("a.cl", 12));
}

#[test]
fn either_byte_order_is_read() {
    let source = Assembly { body: "OpStore %out %n", ..Assembly::default() };
    let swapped = source.assemble().chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(link(&[swapped], &[]).unwrap().to_string(), lowered(source));
}

#[test]
fn a_struct_parameter_comes_by_address() {
    let declarations = "
        %record = OpTypeStruct %char %long
        %taker = OpTypeFunction %void %record
        %first = OpFunction %void None %taker
        %given = OpFunctionParameter %record
        %a = OpLabel  %b = OpFunctionCall %void %second %given  OpReturn  OpFunctionEnd
        %second = OpFunction %void None %taker
        %passed = OpFunctionParameter %record
        %c = OpLabel  OpReturn  OpFunctionEnd";
    let source = Assembly { annotations: r#"OpEntryPoint Kernel %first "first""#, declarations, body: "" };
    assert_eq!(source.link().unwrap().kernels[0].parameters[0].kind, ParameterKind::Struct { size: 16 });
    assert_snapshot!(lowered(source));
}
