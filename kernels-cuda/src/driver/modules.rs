//! Loading kernels.

use std::{ffi::CString, ptr};

use skudo_kernels_gpu::stream::{Function, Module, Status};

use super::api::Driver;
use crate::sm_version;

/// The newest target whose cubins run on this SM version: one of the same generation, and no later.
pub fn best_target<'a>(targets: impl Iterator<Item = &'a str>, sm: u32) -> Option<&'a str> {
    let runs =
        |target: &&str| sm_version(target).is_some_and(|version| version / 10 == sm / 10 && version <= sm);
    targets.filter(runs).max_by_key(|target| sm_version(target))
}

/// Loads a cubin or PTX into the current context.
pub fn load(api: &Driver, image: &[u8], name: &str) -> Status<Module> {
    // PTX must end in a zero, and a cubin's header is read as aligned words.
    let words: Vec<u64> = bytemuck::pod_collect_to_vec(&[image, &[0]].concat());
    let name = CString::new(name).unwrap_or_default();
    let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the image is whole, and a module that yields no function has no user.
    unsafe {
        api.check((api.cuModuleLoadData)(&raw mut module, words.as_ptr().cast()))?;
        api.check((api.cuModuleGetFunction)(&raw mut function, module, name.as_ptr())).inspect_err(|_| {
            (api.cuModuleUnload)(module);
        })?;
    }
    Ok(Module { handle: module.expose_provenance(), function: Function(function), image: Vec::new() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_gpu_gets_the_newest_cubin_of_its_own_generation_or_none() {
        for (sm, target) in
            [(75, None), (80, Some("sm_80")), (89, Some("sm_86")), (90, Some("sm_90")), (100, None)]
        {
            assert_eq!(super::best_target(["sm_86", "sm_80", "sm_90"].into_iter(), sm), target);
        }
    }
}
