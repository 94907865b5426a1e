//! A fork and join that costs a fraction of a microsecond.
//!
//! Handing a job to rayon takes microseconds and allocates. So a helper is handed over once, and
//! then lingers, watching a gate for the next job, before it returns to rayon. The caller works too and
//! takes whatever the helpers have not, so it never waits for one to wake.
//!
//! Each thread starts on the same share of every job, which keeps that data in its own core's cache.

use std::{
    any::Any,
    cell::UnsafeCell,
    hint,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    ptr,
    sync::{
        Mutex, PoisonError,
        atomic::{
            AtomicBool, AtomicPtr, AtomicU64, AtomicUsize,
            Ordering::{AcqRel, Acquire, Relaxed, Release},
        },
    },
    thread,
    time::{Duration, Instant},
};

use crossbeam_utils::CachePadded;
use skudo_sku::DefaultFloatMode;

use crate::{cores, helpers::Helpers};

/// How long a helper watches for the next job.
const LINGER: Duration = Duration::from_micros(100);
/// For this long it keeps its core. After that it offers the core to other threads as it watches.
const BRIEFLY: Duration = Duration::from_micros(3);
/// An offer that lasts this long was taken, most likely by the host's own pool.
const TAKEN: Duration = Duration::from_micros(8);
/// After two such with no undisturbed wait between them, helpers linger only briefly for this long, so that the system sees
/// their cores as free. One alone may be an interrupt.
const COURTESY: Duration = Duration::from_millis(50);

// Cost is counted in bytes that a plain addition would move in the same time.
/// The least that makes up for one more thread's joining.
const COST_A_THREAD: usize = 96 << 10;
/// The least that makes up for claiming an item.
pub const COST_A_CLAIM: usize = 128 << 10;
/// The least that makes up for waking a helper for this job alone.
const COST_TO_WAKE: usize = 2 << 20;

/// A thread wakes this many helpers, and each of those wakes more. So a caller with 128 cores makes few system calls.
const FAN_OUT: usize = 2;

// The gate's state: the job's number, whether helpers may enter, and how many are inside.
const NEXT_JOB: u64 = 1 << 32;
const OPEN: u64 = 1 << 31;
const INSIDE: u64 = OPEN - 1;

type Work<'a> = &'a (dyn Fn(Range<usize>) + Sync);

/// How many threads, up to `allowed`, a job of this cost deserves.
#[inline]
pub fn threads_for(cost: usize, allowed: usize) -> usize {
    (cost / COST_A_THREAD).min(allowed).max(1)
}

/// Calls `work` on ranges that together cover `0..items` once, and returns when all are done.
pub fn share(items: usize, cost: usize, threads: usize, work: Work<'_>) {
    let threads = threads.min(items);
    if let Some(pool) = (threads > 1).then(Pool::get).filter(|pool| !pool.taken.swap(true, Acquire)) {
        let grain = (COST_A_CLAIM / (cost / items).max(1)).max(items / threads / 64).max(1);
        pool.run(items, cost, Job { work, threads, grain });
    } else {
        work(0..items);
    }
}

struct Pool {
    helpers: Helpers,
    /// Set while a caller runs a job. Any other caller works alone.
    taken: CachePadded<AtomicBool>,
    gate: CachePadded<Gate>,
    /// One for each thread. The caller has the first.
    shares: Box<[CachePadded<Share>]>,
    awake: Box<[AtomicBool]>,
    started: Instant,
    /// When a job last found a helper asleep, in nanoseconds since `started`.
    last_missed: AtomicU64,
    /// Until when helpers linger only briefly, likewise.
    courteous_until: AtomicU64,
    /// Whether the last wait in which a helper offered its core ended with that being taken.
    was_taken: AtomicBool,
    panicked: AtomicBool,
    /// The first panic of a job, which its caller resumes.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

struct Gate {
    state: AtomicU64,
    job: UnsafeCell<Job<'static>>,
}

// SAFETY: only the caller writes `job`, while the gate is shut and empty. Helpers read it only from inside.
unsafe impl Sync for Gate {}

#[derive(Clone, Copy)]
struct Job<'a> {
    work: Work<'a>,
    threads: usize,
    /// The fewest items to claim at once.
    grain: usize,
}

/// The items that one thread starts on.
#[derive(Default)]
struct Share {
    next: AtomicUsize,
    end: AtomicUsize,
}

impl Share {
    /// Takes a third of what is left, so that claims are few and threads still finish together.
    fn claim(&self, grain: usize) -> Option<Range<usize>> {
        let end = self.end.load(Relaxed);
        let stop =
            |next: usize| if end - next < 2 * grain { end } else { next + ((end - next) / 3).max(grain) };
        let start = self.next.fetch_update(Relaxed, Relaxed, |next| (next < end).then(|| stop(next))).ok()?;
        Some(start..stop(start))
    }
}

impl Pool {
    /// The process's pool. A forked child has none of its parent's threads, so it starts another.
    fn get() -> &'static Self {
        static POOL: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());
        // SAFETY: a pool is never freed.
        unsafe { POOL.load(Acquire).as_ref() }.unwrap_or_else(|| {
            #[cfg(unix)]
            {
                extern "C" fn forget() {
                    POOL.store(ptr::null_mut(), Relaxed);
                }
                // SAFETY: the handler only stores to an atomic, and may be registered any number of times.
                unsafe { libc::pthread_atfork(None, None, Some(forget)) };
            }
            // A pool that loses a race here has started no thread.
            let own = Box::into_raw(Box::new(Self::new(cores::count())));
            // SAFETY: as above.
            unsafe { &*POOL.compare_exchange(ptr::null_mut(), own, AcqRel, Acquire).err().unwrap_or(own) }
        })
    }

    fn new(size: usize) -> Self {
        let idle = Job { work: &|_| {}, threads: 0, grain: 1 };
        Self {
            helpers: Helpers::new(size - 1),
            taken: CachePadded::default(),
            gate: CachePadded::new(Gate { state: AtomicU64::new(0), job: UnsafeCell::new(idle) }),
            shares: (0..size).map(|_| CachePadded::default()).collect(),
            awake: (0..size).map(|_| AtomicBool::new(false)).collect(),
            started: Instant::now(),
            last_missed: AtomicU64::new(0),
            courteous_until: AtomicU64::new(0),
            was_taken: AtomicBool::new(false),
            panicked: AtomicBool::new(false),
            panic: Mutex::new(None),
        }
    }

    /// The caller has set `taken`, and this clears it.
    fn run(&'static self, items: usize, cost: usize, job: Job<'_>) {
        let boundary = |worker: usize| worker * (items / job.threads) + worker.min(items % job.threads);
        for (worker, share) in self.shares[..job.threads].iter().enumerate() {
            share.next.store(boundary(worker), Relaxed);
            share.end.store(boundary(worker + 1), Relaxed);
        }
        let gate = &*self.gate;
        // SAFETY: the gate is shut and empty, and is so again before this returns, so no helper sees
        // `job` after its borrows end. A panic in the work is held back until then.
        unsafe { gate.job.get().cast::<Job<'_>>().write(job) };
        gate.state.fetch_add(NEXT_JOB | OPEN, Release);

        let short_handed = self.awake[1..job.threads].iter().any(|awake| !awake.load(Relaxed));
        if short_handed && (cost >= COST_TO_WAKE || self.missed_recently()) {
            // A host's pool might panic, and nothing may unwind past an open gate.
            self.hold_panic(|| self.wake(job.threads));
        }
        self.work_from(0, job);

        let mut state = gate.state.fetch_and(!OPEN, AcqRel);
        let mut spins = 0u32;
        while state & INSIDE != 0 {
            // After a while, the helper is probably waiting for this very core.
            if spins < 2000 {
                hint::spin_loop()
            } else {
                thread::yield_now()
            }
            spins = spins.saturating_add(1);
            state = gate.state.load(Acquire);
        }
        if short_handed {
            self.last_missed.store(self.now(), Relaxed);
        }
        let panicked = self.panicked.load(Relaxed) && self.panicked.swap(false, Relaxed);
        let panic = panicked.then(|| self.panic.lock().ok()?.take()).flatten();
        self.taken.store(false, Release);
        if let Some(panic) = panic {
            resume_unwind(panic)
        }
    }

    /// Small jobs that come close together are worth a helper, though one alone is not.
    fn missed_recently(&self) -> bool {
        let now = self.now();
        let linger = if now < self.courteous_until.load(Relaxed) { BRIEFLY } else { LINGER };
        u128::from(now.saturating_sub(self.last_missed.load(Relaxed))) < linger.as_nanos()
    }

    fn now(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn wake(&'static self, threads: usize) {
        let is_claimed =
            |&worker: &usize| !self.awake[worker].load(Relaxed) && !self.awake[worker].swap(true, Relaxed);
        for worker in (1..threads).filter(is_claimed).take(FAN_OUT) {
            self.helpers.spawn(move |is_lent| {
                self.wake(threads);
                self.help(worker, if is_lent { BRIEFLY } else { LINGER });
            });
        }
    }

    fn help(&self, worker: usize, linger: Duration) {
        let (_mode, gate) = (DefaultFloatMode::enter(), &*self.gate);
        let (mut last_job, mut last_worked) = (u64::MAX, Instant::now());
        loop {
            let idle = last_worked.elapsed();
            if !self.may_linger(idle, linger) {
                break;
            }
            for _ in 0..64 {
                let state = gate.state.load(Relaxed);
                if state & OPEN == 0 || state / NEXT_JOB == last_job {
                    hint::spin_loop();
                } else if gate.state.compare_exchange_weak(state, state + 1, Acquire, Relaxed).is_ok() {
                    // SAFETY: this helper is inside the gate, so the caller keeps the job alive and unchanged.
                    let job = unsafe { *gate.job.get() };
                    let needed = worker < job.threads;
                    if needed {
                        self.work_from(worker, job);
                    }
                    gate.state.fetch_sub(1, Release);
                    last_job = state / NEXT_JOB;
                    if needed {
                        last_worked = Instant::now();
                        if idle >= BRIEFLY && self.was_taken.load(Relaxed) {
                            self.was_taken.store(false, Relaxed);
                        }
                    }
                }
            }
        }
        self.awake[worker].store(false, Relaxed);
    }

    /// Whether a helper that has been idle for so long should go on watching.
    fn may_linger(&self, idle: Duration, linger: Duration) -> bool {
        if idle < BRIEFLY {
            return true;
        }
        let offered = self.now();
        if idle > linger || offered < self.courteous_until.load(Relaxed) {
            return false;
        }
        thread::yield_now();
        let is_taken = self.now() - offered > TAKEN.as_nanos() as u64;
        if is_taken && self.was_taken.swap(true, Relaxed) {
            self.courteous_until.store(self.now() + COURTESY.as_nanos() as u64, Relaxed);
        }
        !is_taken
    }

    /// Does this thread's share, and then what is left of the others'.
    fn work_from(&self, worker: usize, job: Job<'_>) {
        self.hold_panic(|| {
            for owner in (worker..job.threads).chain(0..worker) {
                let share = &*self.shares[owner];
                while let Some(items) = share.claim(job.grain) {
                    (job.work)(items);
                }
            }
        });
    }

    fn hold_panic(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            self.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(panic);
            self.panicked.store(true, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller_once_the_others_are_done() {
        const THREADS: usize = 5;
        let pool = &*Box::leak(Box::new(Pool::new(THREADS)));
        for failing in 0..THREADS {
            let (all_inside, finished) = (Barrier::new(THREADS), AtomicUsize::new(0));
            let work = |items: Range<usize>| {
                all_inside.wait();
                assert_ne!(items.start, failing);
                thread::sleep(Duration::from_millis(20));
                finished.fetch_add(1, Relaxed);
            };
            // A helper that is about to leave is not woken, and the barrier needs every one.
            while pool.awake.iter().any(|awake| awake.load(Relaxed)) {
                thread::yield_now();
            }
            let job = Job { work: &work, threads: THREADS, grain: 1 };
            assert!(!pool.taken.swap(true, Acquire));
            assert!(catch_unwind(AssertUnwindSafe(|| pool.run(THREADS, COST_TO_WAKE, job))).is_err());
            assert_eq!(finished.into_inner(), THREADS - 1);
        }
    }
}
