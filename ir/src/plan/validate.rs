//! Follows each tensor id through a program, and turns the program into a [`Flow`].

use std::collections::HashMap;

use skudo_graph::backend::Backend;
use skudo_ops::OpKind;
use skudo_sku::{DType, DynLayout, Result};

use super::{
    call::{Call, expect_dtype, expect_shape},
    flow::{FOR_GOOD, Flow, Mention, Node, Value, ValueIndex},
};
use crate::{
    Cause, IrError, MAX_OPERATIONS, Operation, TensorId, TensorIr, TensorStatus, error::Site, growth,
};

pub fn validate<'a>(
    backend: &dyn Backend,
    program: impl Iterator<Item = Operation<'a>>,
    inputs: impl Iterator<Item = TensorId>,
) -> Result<Flow<'a>, IrError> {
    let too_long = || Site { position: MAX_OPERATIONS, name: None }.refuse(Cause::TooLong);
    if program.size_hint().0 > MAX_OPERATIONS {
        return Err(too_long());
    }
    let mut walk = Walk::default();
    for id in inputs {
        if growth::reserve(&mut walk.ids)?.insert(id, walk.tensors.len()).is_some() {
            return Err(Cause::InputTwice { id }.into());
        }
        growth::push(&mut walk.tensors, Tensor::default())?;
    }
    walk.inputs = walk.tensors.len();
    for (position, operation) in program.enumerate() {
        if position == MAX_OPERATIONS {
            return Err(too_long());
        }
        let call = Call::of(operation);
        let site = Site { position, name: Some(call.name) };
        walk.add(backend, site, &call).map_err(|cause| site.refuse(cause))?;
    }
    Ok(walk.finish()?)
}

#[derive(Default)]
struct Walk<'a> {
    flow: Flow<'a>,
    /// The inputs, and then each result.
    tensors: Vec<Tensor<'a>>,
    inputs: usize,
    /// Places in `tensors`.
    ids: HashMap<TensorId, usize>,
    /// Places in the flow's layouts.
    shapes: HashMap<&'a [usize], usize>,
}

#[derive(Default)]
struct Tensor<'a> {
    first: Option<Mention<'a>>,
    /// The position of the operation that read it with status `ReadWrite`.
    last_use: Option<usize>,
}

impl<'a> Walk<'a> {
    fn add(&mut self, backend: &dyn Backend, site: Site, call: &Call<'a>) -> Result<(), Cause> {
        let mut lhs = self.read(site, call.lhs)?;
        let rhs = call.rhs.map(|rhs| self.read(site, rhs)).transpose()?;
        call.check(backend)?;
        let Call { op, number, .. } = *call;
        let cast = |lhs, to, out| Node { site, op: OpKind::Cast(to), lhs, rhs: None, number: None, out };

        // A bool that is held in a u32 is cast on the way in and on the way out.
        let element = call.lhs.dtype.element();
        if element != call.lhs.dtype.stored() {
            let truths = self.value(call.lhs, element)?;
            lhs = self.node(cast(lhs, element, truths))?;
        }
        let (element, stored) = (call.out.dtype.element(), call.out.dtype.stored());
        let out = self.value(call.out, element)?;
        let mut out = self.node(Node { site, op, lhs, rhs, number, out })?;
        if element != stored {
            let words = self.value(call.out, stored)?;
            out = self.node(cast(out, stored, words))?;
        }
        self.write(Mention { site, tensor: call.out, value: out })
    }

    fn read(&mut self, site: Site, tensor: &'a TensorIr) -> Result<ValueIndex, Cause> {
        const EARLIER: &str = "it was first declared with";
        let TensorIr { id, status, .. } = *tensor;
        let &index = self.ids.get(&id).ok_or(Cause::UnknownTensor { id })?;
        // One operation may read a tensor twice, whichever mention has the last use.
        if let Some(last_use) = self.tensors[index].last_use.filter(|&position| position != site.position) {
            return Err(Cause::UseAfterLastUse { id, last_use });
        }
        match status {
            TensorStatus::ReadOnly => {}
            TensorStatus::ReadWrite => self.tensors[index].last_use = Some(site.position),
            TensorStatus::NotInit => return Err(Cause::Status { id, status }),
        }
        if let Some(first) = self.tensors[index].first {
            expect_dtype(tensor, EARLIER, first.tensor.dtype)?;
            return expect_shape(tensor, EARLIER, &first.tensor.shape.dims).map(|()| first.value);
        }
        let value = self.value(tensor, tensor.dtype.stored())?;
        self.tensors[index].first = Some(Mention { site, tensor, value });
        Ok(value)
    }

    fn write(&mut self, mention: Mention<'a>) -> Result<(), Cause> {
        let TensorIr { id, status, .. } = *mention.tensor;
        if let Some(index) = growth::reserve(&mut self.ids)?.insert(id, self.tensors.len()) {
            return Err(match self.tensors[index].first {
                Some(first) if index >= self.inputs => Cause::WrittenTwice { id, first: first.site.position },
                _ => Cause::InputWritten { id },
            });
        }
        growth::push(&mut self.tensors, Tensor { first: Some(mention), last_use: None })?;
        if status == TensorStatus::NotInit { Ok(()) } else { Err(Cause::Status { id, status }) }
    }

    /// A new value in a tensor's shape.
    fn value(&mut self, tensor: &'a TensorIr, dtype: DType) -> Result<ValueIndex, Cause> {
        let (Flow { values, layouts, .. }, shape) = (&mut self.flow, &tensor.shape.dims);
        let layout = *growth::reserve(&mut self.shapes)?.entry(shape).or_insert(layouts.len());
        if layout == layouts.len() {
            growth::push(layouts, DynLayout::contiguous(shape)?)?;
        }
        let len = layouts[layout].axes().checked_len(dtype)?;
        growth::push(values, Value { dtype, layout, len, needed_until: 0 })?;
        Ok(values.len() - 1)
    }

    fn node(&mut self, node: Node) -> Result<ValueIndex> {
        let (Flow { nodes, values, .. }, out) = (&mut self.flow, node.out);
        node.reads().for_each(|value| values[value].needed_until = nodes.len() + 1);
        growth::push(nodes, node).map(|()| out)
    }

    fn finish(self) -> Result<Flow<'a>> {
        let Self { mut flow, tensors, inputs, .. } = self;
        let (inputs, results) = tensors.split_at(inputs);
        flow.inputs = growth::collect(inputs.iter().map(|input| input.first))?;
        let kept = results.iter().filter(|result| result.last_use.is_none());
        flow.outputs = growth::collect(kept.filter_map(|result| result.first))?;
        for output in &flow.outputs {
            flow.values[output.value].needed_until = FOR_GOOD;
        }
        Ok(flow)
    }
}
