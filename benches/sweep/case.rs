//! One point of the sweep, and its timing.

use skudo::{
    DType, Device, DynOperand, DynPlan, DynTensorMut, DynTensorRef, InPlace, OpKind, Result, Scalar,
};

use crate::{
    bare::{Pages, Traffic},
    gradient::{self, time_gradient},
    layouts::{Family, View},
    timing::Timing,
    values::{Side, Values},
};

/// Ops whose results stay ordinary when they are fed back in. A product would overflow within one batch.
const STEADY_OPS: [&str; 8] = ["add", "sub", "minimum", "maximum", "copysign", "bitwise_xor", "neg", "abs"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Case {
    pub op: OpKind,
    pub dtype: DType,
    pub layout: Family,
    pub len: usize,
    pub values: Values,
}

impl Case {
    pub fn makes_sense(self) -> bool {
        self.values.exist_in(self.dtype)
            && (self.op.operands() == 2 || !self.layout.needs_b())
            && (self.layout != Family::InPlace || STEADY_OPS.contains(&self.op.name()))
            // An op's only operand cannot be broadcast on the way to its gradient.
            && !(self.is_gradient() && self.op.operands() == 1 && self.layout.broadcasts())
    }

    pub fn is_gradient(self) -> bool {
        matches!(self.op, OpKind::Gradient(_))
    }

    /// The same SKU and size at their easiest.
    pub fn plain(self) -> Self {
        Self { layout: Family::Contiguous, values: Values::Everyday, ..self }
    }

    pub fn op_name(self) -> String {
        if let OpKind::Cast(to) = self.op { format!("cast-to-{to}") } else { self.op.to_string() }
    }

    /// Counts each element once. The gaps in a strided view are not counted, although they share its lines.
    pub fn traffic(self) -> Result<Traffic> {
        if self.is_gradient() {
            return gradient::traffic(self);
        }
        let [a, b, out] = self.layout.views(self.len)?.map(|view| view.0.shape().iter().product::<usize>());
        let inputs = [a, b].map(|len| len * self.dtype.size());
        let (read, out) = (&inputs[2 - self.op.operands()..], vec![out * self.op.output(self.dtype).size()]);
        Ok(match self.layout {
            Family::InPlace => Traffic { read: read[1..].to_vec(), updated: out, written: Vec::new() },
            _ => Traffic { read: read.to_vec(), written: out, updated: Vec::new() },
        })
    }
}

/// The memory that all cases share. It is refilled only when a case needs other values, or more of them.
pub struct Operands {
    a: Pages,
    b: Pages,
    out: Pages,
    filled: Option<(DType, Values, usize)>,
}

impl Operands {
    pub fn new(most_elements: usize) -> Self {
        let [a, b, out] = [(); 3].map(|()| Pages::new(Family::reach(most_elements) * size_of::<u64>()));
        Self { a, b, out, filled: None }
    }

    /// Nanoseconds a run.
    pub fn time(&mut self, device: &Device, case: Case, timing: Timing) -> Result<f64> {
        self.fill(case)?;
        if case.is_gradient() {
            Values::Everyday.fill(
                &mut self.out[..Family::reach(case.len) * case.dtype.size()],
                case.dtype,
                Side::B,
            )?;
            return time_gradient(device, case, [&self.a, &self.b, &self.out], timing);
        }
        let (Case { op, dtype, layout, .. }, [a, b, out]) = (case, case.layout.views(case.len)?);
        if layout == Family::InPlace {
            let bytes = case.len * dtype.size();
            self.out[..bytes].copy_from_slice(&self.a[..bytes]);
        }
        let view = |bytes, (layout, offset): View| DynTensorRef::strided(bytes, dtype, layout, offset);
        let mut target = DynTensorMut::strided(&mut self.out, op.output(dtype), out.0, out.1)?;
        if op.operands() == 1 {
            let (plan, input) = (DynPlan::select_unary(device, op, dtype, [b.0, out.0])?, view(&self.a, b)?);
            return match layout {
                Family::InPlace => time(timing, || plan.run_unary(InPlace, &mut target)),
                _ => time(timing, || plan.run_unary(input, &mut target)),
            };
        }
        let plan = DynPlan::select(device, op, dtype, [a.0, b.0, out.0])?;
        let first = |bytes: &[u8]| Scalar::from_bits(dtype.unpack(bytes).next().unwrap_or(0), dtype);
        let (a, b, timer) = (view(&self.a, a)?, view(&self.b, b)?, Binary { plan, op, target, timing });
        match layout {
            Family::InPlace => timer.time(InPlace, b),
            Family::ScalarA => timer.time(first(&self.a), b),
            Family::ScalarB => timer.time(a, first(&self.b)),
            _ => timer.time(a, b),
        }
    }

    fn fill(&mut self, Case { dtype, values, len, .. }: Case) -> Result<()> {
        if !self.filled.is_some_and(|held| (held.0, held.1) == (dtype, values) && held.2 >= len) {
            let bytes = Family::reach(len) * dtype.size();
            values.fill(&mut self.a[..bytes], dtype, Side::A)?;
            values.fill(&mut self.b[..bytes], dtype, Side::B)?;
            self.filled = Some((dtype, values, len));
        }
        Ok(())
    }
}

struct Binary<'a> {
    plan: DynPlan,
    op: OpKind,
    target: DynTensorMut<'a>,
    timing: Timing,
}

impl Binary<'_> {
    fn time(mut self, a: impl DynOperand, b: impl DynOperand) -> Result<f64> {
        if self.op.takes_weight() {
            time(self.timing, || self.plan.run_weighted(&a, &b, 0.25, &mut self.target))
        } else {
            time(self.timing, || self.plan.run(&a, &b, &mut self.target))
        }
    }
}

pub fn time(timing: Timing, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    timing.median_ns(|calls| (0..calls).try_for_each(|_| run()))
}
