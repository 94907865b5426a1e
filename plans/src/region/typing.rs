//! A region's graph while it is built. Each step is found in the registry as it comes, and numbers get their dtypes.

use std::{collections::HashMap, sync::Arc};

use skudo_graph::{Graph, Node, Over, Step};
use skudo_ops::{BASIC_OPS, BinaryCmpKind, BinaryKind, OpKind, TernaryKind, comparison};
use skudo_sku::{
    DType, Error, Result, Scalar, expect_count,
    limits::{MAX_NUMBERS, MAX_STEPS, MAX_TENSORS},
};

use crate::registry::{self, Definition, ElementwiseRegion, Number, Parameter, Usage};

/// The most steps in a region's graph, where one of its own may become several and an output may need one.
const MAX_GRAPH_STEPS: usize = 2 * MAX_STEPS + MAX_TENSORS;

/// A number before it meets a dtype.
#[derive(Clone, Copy, Debug)]
pub(super) enum Loose {
    Parameter(usize, Usage),
    Constant(Scalar),
}

/// What a value stands for. Items refer to each other by their place in [`GraphBuilder::items`].
#[derive(Clone, Debug)]
pub(super) enum Item {
    Typed(Node),
    /// A number, which takes its dtype from each step that reads it.
    Loose(Loose),
    /// An op on such numbers alone. It waits for a dtype too.
    Pending(OpKind, Vec<usize>),
    /// A choice between such items by a mask, which is the node.
    Choice(Node, [usize; 2]),
}

#[derive(Clone, Debug, Default)]
pub(super) struct GraphBuilder {
    graph: Graph,
    parameters: Vec<Parameter>,
    numbers: Vec<Number>,
    items: Vec<Item>,
    /// Whether each item can differ from element to element.
    varies: Vec<bool>,
    /// What each loose or pending item has become in a dtype.
    typed: HashMap<(usize, DType), Node>,
}

const NO_DTYPE: Error =
    Error::Region { reason: "numbers alone have no dtype; cast one, or combine it with a tensor" };

impl GraphBuilder {
    pub fn add(&mut self, item: Item) -> usize {
        self.varies.push(match &item {
            Item::Typed(_) | Item::Choice(..) => true,
            Item::Loose(_) => false,
            Item::Pending(_, operands) => operands.iter().any(|&operand| self.varies[operand]),
        });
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

    /// Gives each of the op's results. `over` replaces the axes that it reduces.
    pub fn apply(&mut self, op: OpKind, over: Option<Over>, operands: Vec<usize>) -> Result<Vec<Item>> {
        if over.is_some() && !matches!(op, OpKind::Reduce(_) | OpKind::Row(_)) {
            return Err(Error::Region { reason: "only a reduction or a row op takes axes" });
        } else if !op.is_fusable() {
            return Err(Error::Region { reason: "a region carries only ops that are elementwise or reduce" });
        } else if op.is_elementwise() && !matches!(op, OpKind::Custom(_)) {
            expect_count(
                op.name(),
                "operands",
                op.operands() + usize::from(op.takes_weight()),
                operands.len(),
            )?;
        }
        if op == TernaryKind::Where.into() {
            return Ok(vec![self.select(operands[0], operands[1], operands[2])?]);
        }
        let nodes = match (operands.iter().find_map(|&item| self.dtype(item)), op) {
            (Some(dtype), OpKind::Compare(kind)) if !dtype.is_float() => {
                vec![self.compare_integers(kind, dtype, [operands[0], operands[1]])?]
            }
            (Some(dtype), _) => match (&registry::find(op, dtype)?.0, over) {
                (definition, Some(over)) => self.inline(&definition.over(over), &operands)?,
                (definition, None) => self.inline(definition, &operands)?,
            },
            (None, OpKind::Cast(to)) => vec![self.node(operands[0], to)?],
            (
                None,
                OpKind::Compare(_)
                | OpKind::Predicate(_)
                | OpKind::Bitcast(_)
                | OpKind::Custom(_)
                | OpKind::Reduce(_)
                | OpKind::Row(_),
            ) => {
                return Err(NO_DTYPE);
            }
            (None, _) => return Ok(vec![Item::Pending(op, operands)]),
        };
        Ok(nodes.into_iter().map(Item::Typed).collect())
    }

    fn select(&mut self, mask: usize, yes: usize, no: usize) -> Result<Item> {
        let Some(mask_dtype @ (DType::Bool | DType::U8)) = self.dtype(mask) else {
            return Err(Error::Region { reason: "a mask must be bool or u8, such as a comparison gives" });
        };
        let mask = self.node(mask, mask_dtype)?;
        match self.dtype(yes).or(self.dtype(no)) {
            Some(dtype) => self.choose(mask, [yes, no], dtype).map(Item::Typed),
            None => Ok(Item::Choice(mask, [yes, no])),
        }
    }

    fn choose(&mut self, mask: Node, [yes, no]: [usize; 2], dtype: DType) -> Result<Node> {
        let operands = [self.operand(yes, dtype, dtype)?, self.operand(no, dtype, dtype)?, mask];
        let chosen = self.graph.apply((BASIC_OPS.select)(dtype), operands);
        // A select copies bytes, and only 0 and 1 may be written.
        Ok(if dtype == DType::Bool {
            self.graph.apply((BASIC_OPS.cast)(dtype, dtype), [chosen])
        } else {
            chosen
        })
    }

    pub fn finish(mut self, outputs: &[usize]) -> Result<ElementwiseRegion> {
        if outputs.is_empty() {
            return Err(Error::Region { reason: "a region needs an output" });
        } else if self.graph.inputs.len() + outputs.len() > MAX_TENSORS {
            return Err(Error::RegionLimit { what: "input and output tensors", limit: MAX_TENSORS });
        }
        let node = |&output: &usize| self.node(output, self.dtype(output).ok_or(NO_DTYPE)?);
        let nodes = outputs.iter().map(node).collect::<Result<Vec<_>>>()?;
        let graph = Arc::new(self.graph.storing(&nodes, BASIC_OPS));
        if self.numbers.len() > MAX_NUMBERS {
            return Err(Error::RegionLimit { what: "numbers", limit: MAX_NUMBERS });
        } else if graph.steps.len() > MAX_GRAPH_STEPS {
            return Err(Error::RegionLimit { what: "steps", limit: MAX_STEPS });
        }
        Ok(Definition { graph, parameters: self.parameters, numbers: self.numbers, sku: None }.into())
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
        Ok(self.inline(&registry::find(op, dtype)?.0, items)?[0])
    }

    /// Adds a SKU's steps on these operands, and gives its outputs.
    fn inline(
        &mut self,
        definition @ Definition { graph, parameters, numbers, .. }: &Definition,
        items: &[usize],
    ) -> Result<Vec<Node>> {
        expect_count(definition.name(), "operands", parameters.len(), items.len())?;
        if self.graph.steps.len() > 4 * MAX_GRAPH_STEPS {
            return Err(Error::RegionLimit { what: "steps", limit: MAX_STEPS });
        }
        let mut inputs = Vec::new();
        for (parameter, &item) in parameters.iter().zip(items) {
            match *parameter {
                Parameter::Tensor(dtype) | Parameter::Single(dtype) => {
                    inputs.push(self.operand(item, dtype, graph.scalar.unwrap_or(dtype))?)
                }
                Parameter::Scalar if !self.varies[item] => {}
                Parameter::Scalar => {
                    return Err(Error::Region {
                        reason: "a weight or a scalar must be a number, with no cast",
                    });
                }
            }
        }
        let number = |(number, &held): (&Number, &DType)| {
            let item = match *number {
                Number::Constant(bits) => {
                    self.add(Item::Loose(Loose::Constant(Scalar::from_bits(bits, held))))
                }
                Number::Parameter(place, usage) => self.used(items[place], usage)?,
            };
            self.node(item, held)
        };
        let numbers = numbers.iter().zip(&graph.numbers).map(number).collect::<Result<Vec<_>>>()?;
        let mut places = Vec::new();
        let moved = |&node: &Node, places: &[usize]| match node {
            Node::Input(input) => inputs[input],
            Node::Number(number) => numbers[number],
            Node::Constant(..) => node,
            Node::Step(step, result) => Node::Step(places[step], result),
        };
        for step in &graph.steps {
            let operands = step.operands.iter().map(|node| moved(node, &places)).collect();
            places.push(self.graph.push(Step { operands, ..*step }));
        }
        Ok(graph.outputs.iter().map(|node| moved(node, &places)).collect())
    }

    /// The item for one usage of a number.
    fn used(&mut self, item: usize, usage: Usage) -> Result<usize> {
        match self.items[item] {
            _ if usage == Usage::Plain => Ok(item),
            Item::Loose(Loose::Parameter(place, _)) => Ok(self.scalar(place, usage)),
            Item::Loose(Loose::Constant(number)) => {
                Ok(self.add(Item::Loose(Loose::Constant(usage.number(number)))))
            }
            _ => Err(Error::Region {
                reason: "a scalar that is compared with integers must be passed as it is",
            }),
        }
    }

    /// As [`node`](Self::node), for an item that must have `dtype` if it has any.
    fn operand(&mut self, item: usize, dtype: DType, held: DType) -> Result<Node> {
        match self.dtype(item) {
            Some(given) if given != dtype => Err(Error::MixedDTypes { a: dtype, b: given }),
            _ => self.node(item, if self.varies[item] { dtype } else { held }),
        }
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
            Item::Choice(mask, sides) => self.choose(mask, sides, held)?,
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
}
