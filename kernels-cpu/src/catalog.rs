//! Compiles the built-in ops into inner loops, once for each instruction set.

use std::{marker::PhantomData, sync::LazyLock};

use skudo_graph::{Builds, Formula, Op, OpSpec, Reduction, Target};

use crate::{
    Isa,
    combine::Combiner,
    copy::Copier,
    loops::{InnerLoop, Truths, Values},
    simd::{self, Level, MaskOf, Stored, Wide},
};

/// All that is compiled for one instruction set.
#[derive(Debug)]
pub struct Catalog {
    /// By their ops' ids.
    pub loops: Vec<InnerLoop>,
    pub combiner: fn(Reduction) -> Combiner,
    pub copier: Copier,
}

impl Catalog {
    /// The catalog of the widest instruction set that this CPU has, up to `cap`. Loops are reached only
    /// through here, so none runs on a CPU that lacks its instructions.
    pub fn within(cap: Isa) -> (Isa, &'static Self) {
        static BASELINE: LazyLock<Catalog> = LazyLock::new(Catalog::of::<simd::Baseline>);
        #[cfg(target_arch = "x86_64")]
        static AVX2: LazyLock<Catalog> = LazyLock::new(Catalog::of::<fearless_simd::x86::Avx2>);
        #[cfg(target_arch = "x86_64")]
        static AVX512: LazyLock<Catalog> = LazyLock::new(Catalog::of::<fearless_simd::x86::Avx512>);

        match cap.best_within() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => (Isa::Avx2, &AVX2),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => (Isa::Avx512, &AVX512),
            isa => (isa, &BASELINE),
        }
    }

    pub fn inner_loop(&self, op: &Op) -> &InnerLoop {
        &self.loops[op.id]
    }

    fn of<S: Level>() -> Self {
        let mut compiler = Compiler::<S>(Vec::new(), PhantomData);
        skudo_ops::build_all(&mut compiler);
        Self { loops: compiler.0, combiner: Combiner::of::<S>, copier: Copier::of::<S>() }
    }
}

struct Compiler<S>(Vec<InnerLoop>, PhantomData<S>);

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

    fn truths<F: Formula<Self::Lanes, MaskOf<S, E::Lane>>>(&mut self, _: OpSpec) {
        self.add(InnerLoop::new::<S, E, Truths, F>());
    }
}
