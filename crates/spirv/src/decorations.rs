//! The decorations that change what a module means.

use std::sync::Arc;

use spirv::{Decoration, FunctionParameterAttribute as Attribute, LinkageType};
use weftcl_ir::{HostAccess, Rounding};

use super::binary::Words;
use super::error::{Result, refuse};
use super::limits::MAX_ALIGNMENT;
use super::support::DRAFT_HOST_ACCESS;

#[derive(Clone)]
pub struct Linkage {
    pub name: Arc<str>,
    pub kind: LinkageType,
}

#[derive(Clone, Default)]
pub struct Decorations {
    pub linkage: Option<Linkage>,
    /// The host's name for a variable, and what it may do with it.
    pub host_access: Option<(Arc<str>, HostAccess)>,
    pub built_in: Option<u32>,
    pub spec_id: Option<u32>,
    pub rounding: Option<Rounding>,
    /// A kernel's `vec_type_hint` as the source spells it. The execution mode has lost the type's sign.
    pub vector_hint: Option<Arc<str>>,
    pub alignment: u64,
    pub is_packed: bool,
    pub is_saturated: bool,
    /// The operands are signed, and must not overflow.
    pub has_no_signed_wrap: bool,
    pub is_by_value: bool,
    pub is_restrict: bool,
    pub is_read_only: bool,
    pub is_volatile: bool,
}

impl Decorations {
    /// Takes in a decoration and its operands. Mere hints are dropped.
    pub fn add(&mut self, words: Words<'_>) -> Result<()> {
        match Decoration::from_u32(words.get(0)?) {
            Some(Decoration::LinkageAttributes) => {
                let (name, rest) = words.skip(1).string()?;
                let Some(kind) = LinkageType::from_u32(rest.get(0)?) else {
                    refuse!("the linkage type of {name} is unknown");
                };
                self.linkage = Some(Linkage { name: name.into(), kind });
            }
            Some(Decoration::HostAccessINTEL) => self.add_host_access(words.get(1)?, words)?,
            // The draft counts read, write, both and none from 0, so adding one gives the same two low bits as above.
            None if words.get(0)? == DRAFT_HOST_ACCESS => {
                self.add_host_access(words.get(1)?.wrapping_add(1), words)?
            }
            Some(Decoration::BuiltIn) => self.built_in = Some(words.get(1)?),
            Some(Decoration::SpecId) => self.spec_id = Some(words.get(1)?),
            Some(Decoration::FPRoundingMode) => self.rounding = Some(rounding(words.get(1)?)?),
            Some(Decoration::Alignment) => {
                self.alignment = words.get(1)?.max(1).into();
                if !self.alignment.is_power_of_two() || self.alignment > MAX_ALIGNMENT {
                    refuse!("alignment {} is not a power of two up to {MAX_ALIGNMENT}", self.alignment);
                }
            }
            Some(Decoration::UserSemantic) => {
                let (text, _) = words.skip(1).string()?;
                if text.starts_with("vec_type_hint(") {
                    self.vector_hint = Some(text.into());
                }
            }
            Some(Decoration::CPacked) => self.is_packed = true,
            Some(Decoration::SaturatedConversion) => self.is_saturated = true,
            Some(Decoration::NoSignedWrap) => self.has_no_signed_wrap = true,
            Some(Decoration::Restrict) => self.is_restrict = true,
            Some(Decoration::Volatile) => self.is_volatile = true,
            Some(Decoration::FuncParamAttr) => match Attribute::from_u32(words.get(1)?) {
                Some(Attribute::ByVal) => self.is_by_value = true,
                Some(Attribute::NoAlias) => self.is_restrict = true,
                Some(Attribute::NoWrite) => self.is_read_only = true,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    /// The lowest bit of `mode` allows reading, and the next writing.
    fn add_host_access(&mut self, mode: u32, words: Words<'_>) -> Result<()> {
        let access = HostAccess { reads: mode & 1 != 0, writes: mode & 2 != 0 };
        self.host_access = Some((words.skip(2).string()?.0.into(), access));
        Ok(())
    }

    /// Takes in the decorations of a group.
    pub fn merge(&mut self, group: &Decorations) {
        self.linkage = self.linkage.take().or_else(|| group.linkage.clone());
        self.host_access = self.host_access.take().or_else(|| group.host_access.clone());
        self.built_in = self.built_in.or(group.built_in);
        self.spec_id = self.spec_id.or(group.spec_id);
        self.rounding = self.rounding.or(group.rounding);
        self.alignment = self.alignment.max(group.alignment);
        self.is_packed |= group.is_packed;
        self.is_saturated |= group.is_saturated;
        self.has_no_signed_wrap |= group.has_no_signed_wrap;
        self.is_by_value |= group.is_by_value;
        self.is_restrict |= group.is_restrict;
        self.is_read_only |= group.is_read_only;
        self.is_volatile |= group.is_volatile;
    }
}

pub fn rounding(mode: u32) -> Result<Rounding> {
    Ok(match mode {
        0 => Rounding::NearestEven,
        1 => Rounding::TowardZero,
        2 => Rounding::Up,
        3 => Rounding::Down,
        _ => refuse!("rounding mode {mode} is unknown"),
    })
}
