//! A region while it is built. Each step is checked against the op table as it comes.

use std::{collections::HashMap, sync::Arc};

use skudo_sku::{
    DType, Error, MAX_TENSORS, Result,
    graph::{Action, Graph, MAX_GRAPH_STEPS, MAX_NUMBERS, MAX_STEPS, Node, Step},
};

use super::{ElementwiseRegion, Loose, Number, Parameter, Usage};
use crate::{BinaryCmpKind, BinaryKind, OpKind, comparison, record::Recipe};

/// What a value stands for. Items refer to each other by their place in [`Draft::items`].
#[derive(Clone, Debug)]
pub(super) enum Item {
    Typed(Node),
    /// A number, which takes its dtype from each step that reads it.
    Loose(Loose),
    /// An op on such numbers alone. It waits for a dtype too.
    Pending(OpKind, Vec<usize>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Draft {
    graph: Graph,
    parameters: Vec<Parameter>,
    numbers: Vec<Number>,
    items: Vec<Item>,
    /// What each loose or pending item has become in a dtype.
    typed: HashMap<(usize, DType), Node>,
}

const NO_DTYPE: Error =
    Error::Region { reason: "numbers alone have no dtype; cast one, or combine it with a tensor" };

impl Draft {
    pub fn add(&mut self, item: Item) -> usize {
        self.items.push(item);
        self.items.len() - 1
    }

    pub fn parameter(&mut self, parameter: Parameter) -> Item {
        self.parameters.push(parameter);
        match parameter {
            Parameter::Scalar => Item::Loose(Loose::Parameter(self.parameters.len() - 1, Usage::Plain)),
            Parameter::Tensor(dtype) | Parameter::Single(dtype) => {
                self.graph.inputs.push(dtype);
                Item::Typed(Node::Input(self.graph.inputs.len() - 1))
            }
        }
    }

    pub fn dtype(&self, item: usize) -> Option<DType> {
        match self.items.get(item) {
            Some(&Item::Typed(node)) => Some(self.graph.dtype(node)),
            _ => None,
        }
    }

    pub fn apply(&mut self, op: OpKind, operands: Vec<usize>) -> Result<Item> {
        let expected = op.operands() + usize::from(op.takes_weight());
        if !op.is_elementwise() {
            return Err(Error::Region { reason: "a region carries only elementwise ops" });
        } else if operands.len() != expected {
            return Err(Error::Count { op: op.name(), what: "operands", expected, given: operands.len() });
        } else if op.takes_weight() && self.dtype(operands[2]).is_some() {
            return Err(Error::Region { reason: "a weight must be a number or a scalar, with no cast" });
        }
        match (self.common_dtype(&operands)?, op) {
            (Some(dtype), OpKind::Compare(kind)) if !dtype.is_float() => {
                self.compare_integers(kind, dtype, [operands[0], operands[1]]).map(Item::Typed)
            }
            (Some(dtype), _) => self.typed_step(op, dtype, &operands).map(Item::Typed),
            (None, OpKind::Cast(to)) => self.node(operands[0], to).map(Item::Typed),
            (None, OpKind::Compare(_)) => Err(NO_DTYPE),
            (None, _) => Ok(Item::Pending(op, operands)),
        }
    }

    pub fn select(&mut self, mask: usize, yes: usize, no: usize) -> Result<Item> {
        let Some(mask_dtype @ (DType::Bool | DType::U8)) = self.dtype(mask) else {
            return Err(Error::Region { reason: "a mask must be bool or u8, such as a comparison gives" });
        };
        let dtype = self.common_dtype(&[yes, no])?.ok_or(NO_DTYPE)?;
        let operands = [self.node(yes, dtype)?, self.node(no, dtype)?, self.node(mask, mask_dtype)?];
        let chosen =
            Item::Typed(self.step(Step { action: Action::Select, operands: operands.map(Some), dtype }));
        if dtype != DType::Bool {
            return Ok(chosen);
        }
        // A select copies bytes, and only 0 and 1 may be written.
        let chosen = self.add(chosen);
        self.apply(OpKind::Cast(dtype), vec![chosen])
    }

    pub fn finish(mut self, outputs: &[usize]) -> Result<ElementwiseRegion> {
        if outputs.is_empty() {
            return Err(Error::Region { reason: "a region needs an output" });
        } else if self.graph.inputs.len() + outputs.len() > MAX_TENSORS {
            return Err(Error::RegionLimit { what: "input and output tensors", limit: MAX_TENSORS });
        }
        for &output in outputs {
            let dtype = self.dtype(output).ok_or(NO_DTYPE)?;
            let step = match self.node(output, dtype)? {
                Node::Step(step) if !self.graph.outputs.contains(&step) => step,
                node => {
                    let action = Action::Apply(Recipe::find(OpKind::Cast(dtype), dtype)?.0);
                    self.graph.steps.push(Step { action, operands: [Some(node), None, None], dtype });
                    self.graph.steps.len() - 1
                }
            };
            self.graph.outputs.push(step);
        }
        self.drop_unused_steps();
        if self.numbers.len() > MAX_NUMBERS {
            return Err(Error::RegionLimit { what: "numbers", limit: MAX_NUMBERS });
        } else if self.graph.steps.len() > MAX_GRAPH_STEPS {
            return Err(Error::RegionLimit { what: "steps", limit: MAX_STEPS });
        }
        let (parameters, numbers) = (self.parameters.into(), self.numbers.into());
        Ok(ElementwiseRegion { graph: Arc::new(self.graph), parameters, numbers })
    }

    fn common_dtype(&self, operands: &[usize]) -> Result<Option<DType>> {
        let mut dtypes = operands.iter().filter_map(|&item| self.dtype(item));
        match (dtypes.next(), dtypes.next()) {
            (Some(a), Some(b)) if a != b => Err(Error::MixedDTypes { a, b }),
            (dtype, _) => Ok(dtype),
        }
    }

    /// Gives the true answer even beside a number that the dtype cannot hold.
    fn compare_integers(&mut self, kind: BinaryCmpKind, dtype: DType, [a, b]: [usize; 2]) -> Result<Node> {
        match (&self.items[a], &self.items[b]) {
            (Item::Loose(_), _) => self.compare_integers(comparison::mirrored(kind), dtype, [b, a]),
            (_, &Item::Loose(Loose::Constant(number))) if number.to_bits(dtype).is_err() => {
                let (kind, number) = comparison::equivalent(kind, number, dtype);
                let number = self.add(Item::Loose(Loose::Constant(number)));
                self.typed_step(kind.into(), dtype, &[a, number])
            }
            (_, &Item::Loose(Loose::Parameter(place, _))) => {
                let [number, overruling] = [Usage::Compared(kind, dtype), Usage::Overruling(kind, dtype)]
                    .map(|usage| self.scalar(place, usage));
                let compared = Item::Typed(self.typed_step(kind.into(), dtype, &[a, number])?);
                let compared = self.add(compared);
                let op = if comparison::fixed_answer(kind) {
                    BinaryKind::LogicalOr
                } else {
                    BinaryKind::LogicalAnd
                };
                self.typed_step(op.into(), DType::Bool, &[compared, overruling])
            }
            _ => self.typed_step(kind.into(), dtype, &[a, b]),
        }
    }

    /// The one item for this usage of a scalar, so that equal steps are found to be.
    fn scalar(&mut self, place: usize, usage: Usage) -> usize {
        let is_it = |item: &Item| matches!(*item, Item::Loose(Loose::Parameter(at, how)) if (at, how) == (place, usage));
        let known = self.items.iter().position(is_it);
        known.unwrap_or_else(|| self.add(Item::Loose(Loose::Parameter(place, usage))))
    }

    fn typed_step(&mut self, op: OpKind, dtype: DType, items: &[usize]) -> Result<Node> {
        let (row, recipe) = Recipe::find(op, dtype)?;
        let mut operands = [None; 3];
        for (operand, &item) in operands.iter_mut().zip(items) {
            *operand = Some(self.node(item, recipe.variant.scalar)?);
        }
        Ok(self.step(Step { action: Action::Apply(row), operands, dtype: recipe.variant.output() }))
    }

    /// An item's node. One that has no dtype yet takes `held`.
    fn node(&mut self, item: usize, held: DType) -> Result<Node> {
        if let Some(&node) = self.typed.get(&(item, held)) {
            return Ok(node);
        }
        let node = match self.items[item].clone() {
            Item::Typed(node) => return Ok(node),
            Item::Pending(op, operands) if held == held.compute() => self.typed_step(op, held, &operands)?,
            Item::Pending(..) => {
                let precise = Item::Typed(self.node(item, held.compute())?);
                let precise = self.add(precise);
                self.typed_step(OpKind::Cast(held), held.compute(), &[precise])?
            }
            Item::Loose(loose) => {
                self.numbers.push(match loose {
                    Loose::Parameter(place, usage) => Number::Parameter(place, usage),
                    Loose::Constant(number) => Number::Constant(number.to_bits(held)?),
                });
                self.graph.numbers.push(held);
                Node::Number(self.numbers.len() - 1)
            }
        };
        self.typed.insert((item, held), node);
        Ok(node)
    }

    fn step(&mut self, step: Step) -> Node {
        Node::Step(self.graph.steps.iter().position(|known| *known == step).unwrap_or_else(|| {
            self.graph.steps.push(step);
            self.graph.steps.len() - 1
        }))
    }

    fn drop_unused_steps(&mut self) {
        let Graph { steps, outputs, .. } = &mut self.graph;
        let mut used: Vec<_> = (0..steps.len()).map(|step| outputs.contains(&step)).collect();
        for (index, step) in steps.iter().enumerate().rev() {
            for operand in step.operands {
                if let Some(Node::Step(earlier)) = operand {
                    used[earlier] |= used[index];
                }
            }
        }
        let renumber = |step: &mut usize| *step = used[..*step].iter().filter(|&&used| used).count();
        outputs.iter_mut().for_each(renumber);
        for operand in steps.iter_mut().flat_map(|step| &mut step.operands) {
            if let Some(Node::Step(earlier)) = operand {
                renumber(earlier);
            }
        }
        *steps = steps.iter().zip(&used).filter_map(|(&step, &used)| used.then_some(step)).collect();
    }
}
