//! Memory pools. At a wait, a pool gives back the free memory that is past its release threshold. Counting what must
//! then be mapped again shows a cost that hardware hides in its timings.

use std::collections::HashMap;

use super::{Out, Status, answer, call, null_pointer};
use crate::machine::{Handle, Kind, Result, fresh_handle};

const RELEASE_THRESHOLD: u32 = 4;
/// Stands for a device's default pool, whose threshold is 0.
pub const DEFAULT_POOL: Handle = 0;

#[derive(Default)]
struct Pool {
    threshold: u64,
    free_bytes: u64,
}

#[derive(Default)]
pub struct Pools {
    pools: HashMap<Handle, Pool>,
    /// The pool and the length of each allocation.
    allocations: HashMap<u64, (Handle, u64)>,
}

impl Pools {
    /// Whether new memory has to be mapped.
    pub fn take(&mut self, pool: Handle, address: u64, len: usize) -> bool {
        self.allocations.insert(address, (pool, len as u64));
        let free_bytes = &mut self.pools.entry(pool).or_default().free_bytes;
        free_bytes.checked_sub(len as u64).inspect(|&left| *free_bytes = left).is_none()
    }

    pub fn give_back(&mut self, address: u64) {
        if let Some((pool, len)) = self.allocations.remove(&address) {
            self.pools.entry(pool).and_modify(|pool| pool.free_bytes += len);
        }
    }

    pub fn trim(&mut self) {
        self.pools.values_mut().for_each(|pool| pool.free_bytes = pool.free_bytes.min(pool.threshold));
    }

    fn get(&mut self, pool: Handle) -> Result<&mut Pool> {
        self.pools
            .get_mut(&pool)
            .ok_or_else(|| Kind::InvalidValue.because(format!("{pool:#x} is not a pool")))
    }
}

/// The properties start with the allocation's type, its handle types, and the location's type and device.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolCreate(pool: Out<Handle>, properties: Option<&[i32; 22]>) -> Status {
    call("cuMemPoolCreate", |driver| {
        let &[1, 0, 1, device, ref rest @ ..] = properties.ok_or_else(null_pointer)? else {
            return Err(Kind::InvalidValue.because("only a device's own, unshared memory is simulated"));
        };
        if rest.iter().any(|&word| word != 0) {
            return Err(Kind::InvalidValue.because("the reserved properties must be zero"));
        }
        driver.machine.device(device)?;
        let handle = fresh_handle();
        driver.pools.pools.insert(handle, Pool::default());
        answer(pool, || Ok(handle))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: Option<&u64>) -> Status {
    call("cuMemPoolSetAttribute", |driver| {
        if attribute != RELEASE_THRESHOLD {
            return Err(Kind::InvalidValue.because(format!("attribute {attribute} is not simulated")));
        }
        driver.pools.get(pool)?.threshold = *value.ok_or_else(null_pointer)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPoolDestroy(pool: Handle) -> Status {
    call("cuMemPoolDestroy", |driver| {
        driver.pools.get(pool)?;
        driver.pools.pools.remove(&pool);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocFromPoolAsync(
    address: Out<u64>,
    len: usize,
    pool: Handle,
    stream: Handle,
) -> Status {
    call("cuMemAllocFromPoolAsync", |driver| {
        driver.pools.get(pool)?;
        answer(address, || driver.allocate_from(pool, len, stream))
    })
}
