//! Compiles the op table into inner loops, once for each instruction set.

use std::{marker::PhantomData, sync::LazyLock};

use skudo_ops::table::{
    Builds, BuildsChains, Chain, Formula, Target, Variant, build_all, build_chains, variants,
};
use skudo_sku::{DeviceId, Registry};

use crate::{
    Isa,
    copy::Copier,
    fused::{AddPlane, adders},
    loops::{InnerLoop, Truths, Values},
    simd::{self, Level, MaskOf, Stored, Wide},
};

/// The CPU's SKUs, and the elementwise ones' inner loops for one instruction set in the same order.
#[derive(Debug)]
pub struct Catalog {
    pub registry: Registry,
    pub loops: Vec<InnerLoop>,
    /// For elements of 1, 2, 4 and 8 bytes.
    pub selects: Vec<InnerLoop>,
    /// For f32 and f64.
    pub adders: Vec<AddPlane>,
    pub chains: Vec<(Chain, InnerLoop)>,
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

    fn of<S: Level>() -> Self {
        let mut compiler = Compiler::<S>(Loops::default(), PhantomData);
        build_all(&mut compiler);
        build_chains(&mut compiler);
        let (Loops { loops, chains }, mut registry) = (compiler.0, Registry::default());
        for variant in variants() {
            registry.register(variant.sku(DeviceId::CPU)).expect("the op table has one row for each key");
        }
        Self {
            registry,
            loops,
            chains,
            selects: InnerLoop::selects::<S>(),
            adders: adders::<S>(),
            copier: Copier::of::<S>(),
        }
    }
}

#[derive(Default)]
struct Loops {
    loops: Vec<InnerLoop>,
    chains: Vec<(Chain, InnerLoop)>,
}

impl Loops {
    #[inline(never)]
    fn add(&mut self, inner: InnerLoop) {
        self.loops.push(inner);
    }
}

struct Compiler<S>(Loops, PhantomData<S>);

impl<S: Level> Target for Compiler<S> {
    fn cast(&mut self, variant: Variant) {
        self.0.add(InnerLoop::cast::<S>(variant));
    }
}

impl<S: Level> BuildsChains for Compiler<S> {
    type Lanes = Wide<S, f32>;

    fn chain<F: Formula<Self::Lanes>>(&mut self, chain: Chain) {
        self.0.chains.push((chain, InnerLoop::ternary::<S, f32, F>(None)));
    }
}

impl<S: Level, E: Stored> Builds<E> for Compiler<S> {
    type Lanes = Wide<S, E::Lane>;

    fn values<F: Formula<Self::Lanes>>(&mut self, variant: Variant) {
        self.0.add(InnerLoop::new::<S, E, Values, F>(variant));
    }

    fn ternary<F: Formula<Self::Lanes>>(&mut self, variant: Variant) {
        self.0.add(InnerLoop::ternary::<S, E, F>(Some(variant)));
    }

    fn truths<F: Formula<Self::Lanes, MaskOf<S, E::Lane>>>(&mut self, variant: Variant) {
        self.0.add(InnerLoop::new::<S, E, Truths, F>(variant));
    }
}
