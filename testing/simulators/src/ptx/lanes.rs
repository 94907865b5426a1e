//! A warp's values side by side, and loops over them.
//!
//! Every lane is 64 bits. Those above a register's width hold anything, so each reader drops them.

pub const WARP: usize = 32;

/// One register of every thread in a warp.
pub type Row = [u64; WARP];
/// A set of a warp's threads, one bit each.
pub type Mask = u32;
/// An instruction's arithmetic, for a whole warp.
pub type Operation = Box<dyn Fn(&mut Row, [&Row; 4]) + Send + Sync>;

/// Spreads a function of up to four operands over the lanes.
pub fn lanewise(function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Operation {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        // SAFETY: the CPU has both features.
        return Box::new(move |out, inputs| unsafe { apply_with_avx2(&function, out, inputs) });
    }
    Box::new(move |out, inputs| apply(&function, out, inputs))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn apply_with_avx2(function: &impl Fn([u64; 4]) -> u64, out: &mut Row, inputs: [&Row; 4]) {
    apply(function, out, inputs);
}

#[inline(always)]
fn apply(function: &impl Fn([u64; 4]) -> u64, out: &mut Row, [a, b, c, d]: [&Row; 4]) {
    for lane in 0..WARP {
        out[lane] = function([a[lane], b[lane], c[lane], d[lane]]);
    }
}

/// The threads for which a predicate is true.
pub fn truths(row: &Row) -> Mask {
    row.iter().enumerate().fold(0, |mask, (lane, &value)| mask | (value as Mask & 1) << lane)
}

pub fn members(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP)?;
        mask &= mask - 1;
        Some(lane)
    })
}
