//! One thread's part of the traffic, and the loop that moves it.

use super::vectors::Vector;

pub const LINE: usize = 64;
/// The lines that the longest stream moves in a step. The others keep pace with it, as a kernel's operands do.
const STEP: usize = 16;

/// Whole cache lines of a buffer.
#[derive(Clone, Copy)]
pub struct Stream {
    start: *mut u8,
    lines: usize,
}

// SAFETY: it is only an address. `Share::run` is what asks for care.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn of(bytes: &mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), lines: bytes.len() / LINE }
    }

    fn part(self, from: usize, to: usize) -> Self {
        Self { start: self.start.wrapping_add(from * LINE), lines: to - from }
    }

    /// Where the vectors lie, in the `step`th run of this many lines.
    #[inline(always)]
    fn vectors<V>(self, step: usize) -> impl Iterator<Item = *mut V> {
        let count = self.lines * (LINE / size_of::<V>());
        (0..count).map(move |index| self.start.cast::<V>().wrapping_add(step * count + index))
    }
}

/// Streams that each move on by their own length, `steps` times.
struct Pass {
    loads: Vec<Stream>,
    stores: Vec<Stream>,
    steps: usize,
}

pub struct Share(Vec<Pass>);

impl Share {
    pub fn new(loads: &[Stream], stores: &[Stream], thread: usize, threads: usize) -> Self {
        let own = |all: &Stream| all.part(all.lines * thread / threads, all.lines * (thread + 1) / threads);
        let steps = loads.iter().chain(stores).map(|all| own(all).lines / STEP).max().unwrap_or(0);
        let pace = |stream: Stream| stream.lines.checked_div(steps).unwrap_or(0).min(STEP);
        let pass = |steps, part: &dyn Fn(Stream) -> Stream| {
            let [loads, stores] = [loads, stores]
                .map(|streams| streams.iter().map(own).map(part).filter(|part| part.lines > 0).collect());
            Pass { loads, stores, steps }
        };
        let body = pass(steps, &|stream| stream.part(0, pace(stream)));
        let rest = pass(1, &|stream| stream.part(steps * pace(stream), stream.lines));
        Self([body, rest].into_iter().filter(|pass| pass.loads.len() + pass.stores.len() > 0).collect())
    }

    /// # Safety
    ///
    /// The streams' memory is alive, aligned to a line and this thread's alone, and the CPU has `V`.
    #[inline(always)]
    pub unsafe fn run<V: Vector, const NON_TEMPORAL: bool>(&self) {
        for pass in &self.0 {
            let is_even = pass.loads.iter().chain(&pass.stores).all(|stream| stream.lines == STEP);
            let steps = pass.steps;
            // SAFETY: the caller's promise.
            unsafe {
                match (&pass.loads[..], &pass.stores[..]) {
                    (&[a], &[out]) if is_even => lockstep::<V, NON_TEMPORAL, _, _>([a], [out], steps),
                    (&[a, b], &[out]) if is_even => lockstep::<V, NON_TEMPORAL, _, _>([a, b], [out], steps),
                    (&[a, b, c], &[out]) if is_even => {
                        lockstep::<V, NON_TEMPORAL, _, _>([a, b, c], [out], steps)
                    }
                    (&[a, b, c, d], &[x, y, z]) if is_even => {
                        lockstep::<V, NON_TEMPORAL, _, _>([a, b, c, d], [x, y, z], steps)
                    }
                    _ => in_turns::<V, NON_TEMPORAL>(pass),
                }
            }
        }
        if NON_TEMPORAL {
            V::fence();
        }
    }
}

/// The commonest traffic. Taking turns costs bookkeeping in the nearest cache, and bandwidth from memory.
#[inline(always)]
unsafe fn lockstep<V: Vector, const NON_TEMPORAL: bool, const N: usize, const M: usize>(
    loads: [Stream; N],
    stores: [Stream; M],
    steps: usize,
) {
    for index in 0..steps * STEP * (LINE / size_of::<V>()) {
        // SAFETY: as for `Share::run`. Each stream has `steps * STEP` lines.
        unsafe {
            for stream in loads {
                stream.start.cast::<V>().add(index).read_volatile();
            }
            for stream in stores {
                V::store::<NON_TEMPORAL>(stream.start.cast::<V>().add(index));
            }
        }
    }
}

#[inline(always)]
unsafe fn in_turns<V: Vector, const NON_TEMPORAL: bool>(pass: &Pass) {
    for step in 0..pass.steps {
        for stream in &pass.loads {
            for place in stream.vectors::<V>(step) {
                // SAFETY: as for `Share::run`.
                unsafe { place.read_volatile() };
            }
        }
        for stream in &pass.stores {
            for place in stream.vectors::<V>(step) {
                // SAFETY: as for `Share::run`.
                unsafe { V::store::<NON_TEMPORAL>(place) };
            }
        }
    }
}
