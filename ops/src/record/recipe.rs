use std::sync::LazyLock;

use skudo_sku::{DType, Element};

use super::{
    Value,
    lanes::{Recordable, Recorded, RecordedMask},
};
use crate::table::{Builds, Formula, Target, Variant, build_all};

/// One op on one dtype, ready to be recorded inside any loop.
#[derive(Debug)]
pub struct Recipe {
    /// What it computes.
    pub variant: Variant,
    /// The type that operands are read as.
    pub(crate) stored: DType,
    /// The type that the formula works in.
    pub(crate) computed: DType,
    /// Bytes in a result.
    pub(crate) result_size: usize,
    /// From a stored element to a computed one.
    pub(crate) widen: fn(Value) -> Value,
    /// From computed `a`, `b` and weight to a stored result.
    pub(crate) apply: fn([Value; 3]) -> Value,
}

impl Recipe {
    /// The whole op table, in its order.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Recipe>> = LazyLock::new(|| {
            let mut recipes = Vec::new();
            build_all(&mut recipes);
            recipes
        });
        &ALL
    }

    fn new<E: Recordable>(variant: Variant, result_size: usize, apply: fn([Value; 3]) -> Value) -> Self {
        let widen = |stored| E::load(stored).0;
        Self { variant, stored: E::DTYPE, computed: E::Computed::DTYPE, result_size, widen, apply }
    }
}

impl Target for Vec<Recipe> {}

impl<E: Recordable> Builds<E> for Vec<Recipe> {
    type Lanes = Recorded<E::Computed>;

    fn values<F: Formula<Self::Lanes>>(&mut self, variant: Variant) {
        self.push(Recipe::new::<E>(variant, size_of::<E>(), |inputs| E::store(apply::<E, F, _>(inputs))));
    }

    fn truths<F: Formula<Self::Lanes, RecordedMask>>(&mut self, variant: Variant) {
        self.push(Recipe::new::<E>(variant, 1, |inputs| apply::<E, F, _>(inputs).to_byte()));
    }
}

fn apply<E: Recordable, F: Formula<Recorded<E::Computed>, Output>, Output>(
    [a, b, weight]: [Value; 3],
) -> Output {
    F::apply(Recorded::new(a), Recorded::new(b), Recorded::new(weight))
}
