//! The sizes of a launch.

use weftcl_device::DeviceKernel;
use weftcl_exec::NdRange;
use weftcl_profile::profile;

use super::KernelCode;
use crate::sys::*;
use crate::{Result, ensure};

/// The index space that the application asks for. Unused dimensions have offset 0 and size 1.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

impl KernelCode {
    /// Checks a geometry, and chooses the local size if it has none.
    #[inline]
    pub fn range(&self, geometry: &Geometry) -> Result<NdRange> {
        geometry.range(&self.code, self.built.uniform_groups)
    }
}

impl Geometry {
    /// With `uniform_groups`, local sizes must divide global sizes.
    pub(super) fn range(&self, code: &DeviceKernel, uniform_groups: bool) -> Result<NdRange> {
        let Geometry { dimensions, offset, global, local } = *self;
        let product = |sizes: [usize; 3]| sizes.into_iter().try_fold(1, usize::checked_mul);
        ensure!(
            product(global).is_some(),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "the global size {global:?} has too many work-items"
        );
        let fits = (0..3).all(|d| offset[d].checked_add(global[d]).is_some());
        ensure!(
            fits,
            CL_INVALID_GLOBAL_OFFSET,
            "the offset {offset:?} plus the global size {global:?} overflows"
        );

        let required = code.info().required_group_size;
        let mut range = NdRange { dimensions, offset, global, local: [1; 3] };
        let sub_groups = code.info().required_sub_groups;
        let implied = || sub_groups.map(|_| code.suggest_local_size(&range));
        let Some(local) = local.or(required).or_else(implied) else {
            if !global.contains(&0) {
                range.local = code.suggest_local_size(&range);
            }
            return Ok(range);
        };
        let (limit, limits) = (code.max_group_size(), &profile().limits);
        ensure!(
            required.is_none_or(|required| required == local),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size is {local:?}, but the kernel requires {:?}",
            required.unwrap_or_default()
        );
        ensure!(
            (0..3).all(|d| local[d] <= limits.item_sizes[d]),
            CL_INVALID_WORK_ITEM_SIZE,
            "the local size {local:?} is above the {:?} that {} allows",
            limits.item_sizes,
            profile()
        );
        ensure!(
            product(local).is_some_and(|items| (1..=limit).contains(&items)),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} is not from 1 to {limit} work-items, which {} allows",
            profile()
        );
        ensure!(
            sub_groups.is_none_or(|count| local
                .iter()
                .product::<usize>()
                .div_ceil(code.info().sub_group_size)
                == count),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not make the {} sub-groups that the kernel requires",
            sub_groups.unwrap_or_default()
        );
        let is_uniform = (0..3).all(|d| global[d] % local[d] == 0);
        ensure!(
            is_uniform || limits.has_non_uniform_groups,
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide the global size {global:?}, and {} has no non-uniform work-groups",
            profile()
        );
        ensure!(
            is_uniform || !uniform_groups,
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide the global size {global:?}, as it must unless the program is built with -cl-std=CL2.0 or later"
        );
        Ok(NdRange { local, ..range })
    }
}
