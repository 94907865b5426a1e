//! Turns a host's formulas and regions into SKUs.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use skudo_graph::{Body, Definitions, Derivative, Graph, Op, OpSpec, Recorder};
use skudo_ops::OpKind;
use skudo_sku::{
    DType, Error, Result,
    limits::{MAX_NUMBERS, MAX_TENSORS},
};

use super::{Definition, ElementwiseRegion, Parameter, kernels::guard, table::register};

/// Registers one op on each dtype. With a gradient, the last two formulas are that, on f32 and f64. `compile` gives the
/// ops their CPU loops.
pub fn register_ops<D: Definitions>(has_gradient: bool, compile: impl FnOnce(&[Op])) -> Result<OpKind> {
    static REGISTERED: AtomicUsize = AtomicUsize::new(0);
    let first_id = skudo_ops::ops().len() + REGISTERED.fetch_add(DType::ALL.len(), Relaxed);
    let mut recorder = Recorder { first_id, ops: Vec::new() };
    D::build(&mut recorder);
    let OpSpec { name, operands, scalars, results, .. } = recorder.ops[0].spec;
    let tensors = operands.saturating_sub(scalars);
    if tensors == 0 || results == 0 || tensors + results > MAX_TENSORS || scalars > MAX_NUMBERS {
        let reason = "an op has an input tensor and an output, and at most 16 tensors and 256 scalars";
        return Err(Error::Register { name: name.to_owned(), reason });
    }
    // Kernels are made from the recordings, so no later panic can reach a GPU's compiler.
    for op in &recorder.ops {
        if let Body::Formula(_, program) = &op.body {
            guard(name, || Ok(LazyLock::force(program)))?;
        }
    }
    compile(&recorder.ops);

    register(name, || {
        let ops: &'static [Op] = recorder.ops.leak();
        let (forward, gradients) = ops.split_at(ops.len() - if has_gradient { 2 } else { 0 });
        let define = |op: &'static Op| {
            if let Some(gradient) = gradients.iter().find(|gradient| gradient.dtype == op.dtype.compute()) {
                let derivative = |result| Derivative::Result {
                    op: gradient,
                    operands: (0..gradient.operands).collect(),
                    result,
                };
                op.derivatives.get_or_init(|| (0..tensors).map(derivative).collect());
            }
            (op.spec, Definition::of_sku(None, Arc::new(Graph::of(op))))
        };
        forward.iter().map(define).collect()
    })
}

/// Makes a region a SKU on every device, under a name that no other op has. It is listed under its first input tensor's
/// dtype, with the bound that is given here.
pub fn register_region(name: &str, region: &ElementwiseRegion, max_ulp: u8) -> Result<OpKind> {
    let Definition { graph, parameters, numbers, .. } = &*region.0;
    let Some(&dtype) = graph.inputs.first() else {
        return Err(Error::Register {
            name: name.to_owned(),
            reason: "a named region needs an input tensor",
        });
    };
    register(name, || {
        let is_relaxed = graph.steps.iter().filter_map(|step| step.op()).any(|op| op.relaxed_ulp.is_some());
        let spec = OpSpec {
            output: graph.dtype(graph.outputs[0]),
            scalars: parameters.iter().filter(|&&parameter| parameter == Parameter::Scalar).count(),
            results: graph.outputs.len(),
            max_ulp,
            // Nothing bounds what many steps on WGSL's own arithmetic add up to.
            relaxed_ulp: is_relaxed.then_some(u8::MAX),
            ..OpSpec::new("", parameters.len()).on(dtype, graph.scalar.unwrap_or(dtype))
        };
        vec![(
            spec,
            Definition {
                graph: graph.clone(),
                parameters: parameters.clone(),
                numbers: numbers.clone(),
                sku: None,
            },
        )]
    })
}
