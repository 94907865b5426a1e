//! The cases of gradient SKUs, which write a gradient for each operand that is a tensor.

use skudo::{Device, DynGradientPlan, DynLayout, DynTensorMut, DynTensorRef, Gradient, Result, Tensor};

use crate::{
    bare::{Pages, Traffic},
    case::{Case, time},
    layouts::View,
    timing::Timing,
};

/// The views of `a`, `b` and `dy`. An op on one operand has a scalar for `b`.
fn views(case: Case) -> Result<[View; 3]> {
    let [a, b, dy] = case.layout.views(case.len)?;
    Ok(if case.op.operands() == 1 { [b, (DynLayout::SCALAR, 0), dy] } else { [a, b, dy] })
}

fn bytes(case: Case, (layout, _): View) -> usize {
    layout.shape().iter().product::<usize>() * case.dtype.size()
}

/// It counts `a` and `b` as read even where, as for add, the gradient needs neither.
pub fn traffic(case: Case) -> Result<Traffic> {
    let read = views(case)?.map(|view| bytes(case, view)).to_vec();
    Ok(Traffic { written: read[..case.op.operands()].to_vec(), read, updated: Vec::new() })
}

/// Nanoseconds a run, given the memory of `a`, `b` and `dy`.
pub fn time_gradient(device: &Device, case: Case, memory: [&[u8]; 3], timing: Timing) -> Result<f64> {
    let (Case { op, dtype, .. }, views) = (case, views(case)?);
    let [a, b, dy] = [0, 1, 2].map(|at| DynTensorRef::strided(memory[at], dtype, views[at].0, views[at].1));
    let inputs = (a?, b?, dy?);

    let (mut wanted, mut gradients) = ([Gradient::Skip; 2], [None, None]);
    let mut pages = [0, 1].map(|side| Pages::new(bytes(case, views[side])));
    for (side, pages) in pages.iter_mut().enumerate().take(op.operands()) {
        let layout = DynLayout::contiguous(views[side].0.shape())?;
        wanted[side] = Gradient::Write(layout);
        gradients[side] = Some(DynTensorMut::strided(pages, dtype, layout, 0)?);
    }
    let plan = DynGradientPlan::select(device, op, dtype, views.map(|(layout, _)| layout), wanted)?;
    let (weight, mut workspace) =
        (op.takes_weight().then(|| 0.25.into()), Tensor::zeros(device, [plan.workspace_size()])?);
    time(timing, || {
        let gradients = gradients.each_mut().map(|view| view.as_mut().map(DynTensorMut::view_mut));
        plan.run(inputs, weight, gradients, &mut workspace)
    })
}
