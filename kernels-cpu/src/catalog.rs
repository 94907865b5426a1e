//! Compiles the built-in ops into inner loops, once for each instruction set.

use std::{marker::PhantomData, sync::LazyLock};

use skudo_graph::{Builds, Definitions, Formula, GeneralFormula, Op, OpSpec, Reduction, Target};

use crate::{
    Isa,
    combine::{Combiner, Fusion, Fusions},
    copy::Copier,
    loops::{GeneralLoop, InnerLoop, Truths, Values},
    simd::{self, Level, MaskOf, Stored, Wide},
};

/// All that is compiled for one instruction set.
#[derive(Debug)]
pub struct Catalog {
    pub isa: Isa,
    /// Its place in each list of an op's loops: 0 for the baseline, 1 for AVX2 and 2 for AVX-512.
    level: usize,
    /// By their ops' ids.
    loops: Vec<InnerLoop>,
    pub combiner: fn(Reduction) -> Combiner,
    pub fusions: Vec<Fusion>,
    pub copier: Copier,
}

impl Catalog {
    /// The catalog of the widest instruction set that this CPU has, up to `cap`. Loops are reached only
    /// through here, so none runs on a CPU that lacks its instructions.
    pub fn within(cap: Isa) -> (Isa, &'static Self) {
        static BASELINE: LazyLock<Catalog> =
            LazyLock::new(|| Catalog::of::<simd::Baseline>(0, Isa::Baseline));
        #[cfg(target_arch = "x86_64")]
        static AVX2: LazyLock<Catalog> =
            LazyLock::new(|| Catalog::of::<fearless_simd::x86::Avx2>(1, Isa::Avx2));
        #[cfg(target_arch = "x86_64")]
        static AVX512: LazyLock<Catalog> =
            LazyLock::new(|| Catalog::of::<fearless_simd::x86::Avx512>(2, Isa::Avx512));

        match cap.best_within() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => (Isa::Avx2, &AVX2),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => (Isa::Avx512, &AVX512),
            isa => (isa, &BASELINE),
        }
    }

    pub fn compiled(&'static self, op: &'static Op) -> Compiled {
        match op.compiled.get().and_then(|own| own.downcast_ref::<Vec<GeneralLoop>>()) {
            Some(loops) => Compiled::General(&loops[self.level]),
            None => Compiled::Inner(&self.loops[op.id]),
        }
    }

    fn of<S: Level>(level: usize, isa: Isa) -> Self {
        let mut compiler = Compiler::<S>(Vec::new(), Vec::new(), PhantomData);
        skudo_ops::build_all(&mut compiler);
        Self {
            isa,
            level,
            loops: compiler.0,
            combiner: Combiner::of::<S>,
            fusions: Fusions::<S, f32>::all(),
            copier: Copier::of::<S>(),
        }
    }
}

/// An op's loop.
#[derive(Clone, Copy, Debug)]
pub enum Compiled {
    Inner(&'static InnerLoop),
    General(&'static GeneralLoop),
}

/// Gives a host's ops their loops, which are compiled in the crate that calls this.
///
/// # Safety
///
/// The ops were recorded from these definitions, and have no more tensors and scalars than a region may.
pub unsafe fn compile<D: Definitions>(ops: &[Op]) {
    fn at<S: Level, D: Definitions>() -> std::vec::IntoIter<GeneralLoop> {
        let mut compiler = Compiler::<S>(Vec::new(), Vec::new(), PhantomData);
        D::build(&mut compiler);
        compiler.1.into_iter()
    }
    let mut levels = [
        at::<simd::Baseline, D>(),
        #[cfg(target_arch = "x86_64")]
        at::<fearless_simd::x86::Avx2, D>(),
        #[cfg(target_arch = "x86_64")]
        at::<fearless_simd::x86::Avx512, D>(),
    ];
    for op in ops {
        op.compiled
            .get_or_init(|| Box::new(levels.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    }
}

struct Compiler<S>(Vec<InnerLoop>, Vec<GeneralLoop>, PhantomData<S>);

impl<S> Compiler<S> {
    #[inline(never)]
    fn add(&mut self, inner: InnerLoop) {
        self.0.push(inner);
    }
}

impl<S: Level> Target for Compiler<S> {
    fn cast(&mut self, spec: OpSpec) {
        self.add(InnerLoop::cast::<S>(spec.dtype, spec.output));
    }

    fn select(&mut self, spec: OpSpec) {
        self.add(InnerLoop::select::<S>(spec.dtype));
    }
}

impl<S: Level, E: Stored> Builds<E> for Compiler<S> {
    type Lanes = Wide<S, E::Lane>;

    fn values<F: Formula<Self::Lanes>>(&mut self, _: OpSpec) {
        self.add(InnerLoop::new::<S, E, Values, F>());
    }

    fn ternary<F: Formula<Self::Lanes>>(&mut self, _: OpSpec) {
        self.add(InnerLoop::ternary::<S, E, F>());
    }

    fn general<F: GeneralFormula<Self::Lanes>>(&mut self, _: OpSpec) {
        self.1.push(GeneralLoop::new::<S, E, F>());
    }

    fn truths<F: Formula<Self::Lanes, MaskOf<S, E::Lane>>>(&mut self, _: OpSpec) {
        self.add(InnerLoop::new::<S, E, Truths, F>());
    }
}
