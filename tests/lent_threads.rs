//! A host lends its pool. That holds for the whole process, so this is the only test in this file.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use skudo::{BinaryKind, BinaryPlan, CpuOptions, Device, InPlace, Layout, Result};

#[test]
fn a_lent_pool_gets_the_helpers_and_may_be_busy_or_drop_them() -> Result<()> {
    let (pool, offered) = (
        Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap()),
        Arc::new(AtomicUsize::new(0)),
    );
    let plan = BinaryPlan::<i32, 1>::select(
        &Device::cpu(),
        BinaryKind::Add,
        [Layout::contiguous([0]), Layout::scalar(), Layout::contiguous([0])],
    )?;
    let count_to_fifty = || {
        let mut counts = vec![0; 1 << 20];
        (0..50).try_for_each(|_| plan.run(InPlace, 1, &mut counts))?;
        assert!(counts.iter().all(|&count| count == 50));
        Ok(())
    };

    let (lent, counter) = (pool.clone(), offered.clone());
    skudo::lend_threads(move |task| {
        counter.fetch_add(1, Relaxed);
        lent.spawn(task);
    });
    count_to_fifty()?;
    assert_eq!(offered.load(Relaxed) > 0, CpuOptions::default().threads > 1);
    // The pool's one thread is now the caller.
    pool.install(count_to_fifty)?;

    skudo::lend_threads(drop);
    count_to_fifty()
}
