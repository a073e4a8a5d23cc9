//! Joins units into one program: it lowers the kernels, and each function that they come to call.

use weftcl_ir as ir;
use weftcl_ir::Op;

use super::debug_info::DebugReader;
use super::error::{Error, Result, refuse};
use super::linker::{FunctionRef, Linker};
use super::lower::lower_function;
use super::names::plain_name;
use super::nesting::{check_nesting, loop_tail_calls};
use super::scope::Scope;
use super::undefined::{at_line, check_definitions};
use super::{LinkOptions, LinkUnit, SourceProbes};

/// Makes a verified program of the units' kernels and of all that they use.
pub fn link(units: &[LinkUnit<'_>], options: &LinkOptions) -> Result<ir::VerifiedModule> {
    let has_probes = options.probes || options.source_probes != SourceProbes::None;
    let mut program = Linker::new(units, options);
    let scopes = units.iter().enumerate().map(|(index, unit)| Scope::new(index, unit, &mut program));
    let scopes = scopes.collect::<Result<Vec<_>>>()?;
    program.debug = (options.source_probes == SourceProbes::Debugging).then(|| DebugReader::new(&scopes));
    program.add_entry_points(&scopes)?;
    let mut module = ir::Module::default();
    while let Some(callee) = program.callees.get(module.functions.next_key()) {
        let ((unit, id), name) = (callee.place, callee.name.clone());
        program.sub_group_size = callee.sub_group_size;
        let (function, copied) = lower_function(name, id, &scopes[unit], &mut program)?;
        program.callees[module.functions.push(function)].copied = copied;
    }
    (module.kernels, module.uses_device_queues) = (program.kernels.clone(), program.uses_device_queues);
    module.debug = program.debug.take().map(|reader| reader.info.into());
    for (kept, (unit, id)) in std::mem::take(&mut program.duplicates) {
        program.sub_group_size = program.callees[kept].sub_group_size;
        let (kept_place, kept) = (program.callees[kept].place, &module.functions[kept]);
        // Probes name their variables by numbers, which differ.
        (program.options.probes, program.options.source_probes) = (false, SourceProbes::None);
        let mut lower = |(unit, id): FunctionRef| {
            lower_function(kept.name.clone(), id, &scopes[unit], &mut program).map(|it| it.0)
        };
        let (other, plain) = (lower((unit, id))?, has_probes.then(|| lower(kept_place)).transpose()?);
        if !program.are_same(plain.as_ref().unwrap_or(kept), &other) {
            refuse!("function {} has two different definitions", plain_name(&kept.name));
        }
    }
    (module.globals, module.files) = (std::mem::take(&mut program.variables.globals), program.files);
    module.host_variables = std::mem::take(&mut program.variables.for_host).into();
    (module.texts, module.names) = (program.texts, program.names);
    (module.has_probes, module.has_access_probes) = (has_probes, options.probes);
    module.lanes_in_step = options.device.lanes_in_step;
    check_calls(&module)?;
    loop_tail_calls(&mut module, &program.callees)?;
    let order = check_nesting(&module)?;
    let mut module = ir::VerifiedModule::new(module).map_err(Error::malformed)?;
    if module.debug.is_none() {
        check_definitions(&module, &program.variables, &order)?;
    }
    if options.device.is_loose && (options.math.fast || options.math.assumes_finite) {
        let mut folded = module.into_inner();
        folded.functions.values_mut().for_each(|it| *it = ir::passes::assume_finite(it, options.math.fast));
        module = ir::VerifiedModule::new(folded).map_err(Error::malformed)?;
    }
    Ok(module)
}

/// A unit may have declared a function with other types than its definition has.
fn check_calls(module: &ir::Module) -> Result<()> {
    for caller in module.functions.values() {
        for inst in caller.insts.values() {
            let Op::Call(callee) = inst.op else { continue };
            let callee = &module.functions[callee];
            if caller.types_of(&inst.args) != callee.types_of(&callee.blocks[callee.entry()].params)
                || caller.types_of(&inst.results)[..] != callee.returns[..]
            {
                let name = plain_name(&callee.name);
                let error =
                    Error::new(format_args!("the call does not fit the definition of function {name}"));
                return Err(at_line(error, inst.line, module));
            }
        }
    }
    Ok(())
}
