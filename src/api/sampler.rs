//! Samplers.

use weftcl_runtime::{Identity, SamplerObject};

use super::prelude::*;

fn new_sampler(
    context: Arc<Context>,
    [normalized, addressing, filter]: [u64; 3],
    properties: Vec<u64>,
) -> Result<SamplerObject> {
    let within = |value: u64, first: cl_uint, last: cl_uint, name: &str| {
        let known = cl_uint::try_from(value).ok().filter(|value| (first..=last).contains(value));
        known.ok_or_else(|| error!(CL_INVALID_VALUE, "{value:#x} is not {name}"))
    };
    Ok(SamplerObject {
        identity: Identity::default(),
        context,
        is_normalized: within(normalized, CL_FALSE, CL_TRUE, "a truth value")? == CL_TRUE,
        addressing: within(addressing, CL_ADDRESS_NONE, CL_ADDRESS_MIRRORED_REPEAT, "an addressing mode")?,
        filter: within(filter, CL_FILTER_NEAREST, CL_FILTER_LINEAR, "a filter mode")?,
        properties,
    })
}

#[entry_point]
fn clCreateSampler(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<SamplerObject> {
    new_sampler(context.get()?, [normalized, addressing, filter].map(u64::from), Vec::new())
}

#[entry_point]
fn clCreateSamplerWithProperties(context: Handle<Context>, properties: In<u64>) -> Result<SamplerObject> {
    const DEFAULTS: [(cl_uint, cl_uint); 3] = [
        (CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE),
        (CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP),
        (CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST),
    ];
    let context = context.get()?;
    let properties = properties.properties(&DEFAULTS.map(|(name, _)| name), CL_INVALID_VALUE)?;
    new_sampler(
        context,
        DEFAULTS.map(|(name, default)| properties.get(name).unwrap_or(default.into())),
        properties.0,
    )
}

#[entry_point]
fn clRetainSampler(sampler: Handle<SamplerObject>) -> Result<()> {
    sampler.retain()
}

#[entry_point]
fn clReleaseSampler(sampler: Handle<SamplerObject>) -> Result<()> {
    sampler.release()
}

#[entry_point]
fn clGetSamplerInfo(handle: Handle<SamplerObject>, name: cl_uint, reply: Reply) -> Result<()> {
    let sampler = handle.get()?;
    match name {
        CL_SAMPLER_REFERENCE_COUNT => reply.uint(handle.references()?),
        CL_SAMPLER_CONTEXT => reply.value(sampler.context.handle()),
        CL_SAMPLER_NORMALIZED_COORDS => reply.flag(sampler.is_normalized),
        CL_SAMPLER_ADDRESSING_MODE => reply.uint(sampler.addressing),
        CL_SAMPLER_FILTER_MODE => reply.uint(sampler.filter),
        CL_SAMPLER_PROPERTIES => reply.list(&sampler.properties),
        _ => reply.unknown(name),
    }
}
