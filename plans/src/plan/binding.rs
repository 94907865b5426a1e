//! Matches a run's lists of operands to a graph's inputs, numbers and outputs.

use skudo_graph::backend::Slot;
use skudo_ops::{BinaryCmpKind, comparison};
use skudo_sku::{
    Axes, DType, Error, MemorySpace, OpCategory, OperandName, Result, Scalar, encode, expect_count,
};

use super::spec::{OperandSpec, Role, Run};
use crate::{
    operand::Source,
    registry::{ElementwiseRegion, Number, Parameter},
    tensor::Access,
};

#[derive(Debug)]
pub struct Binding {
    /// What errors call the plan.
    pub name: &'static str,
    pub region: ElementwiseRegion,
    pub space: MemorySpace,
    /// The input tensors, and then the outputs.
    pub specs: Vec<OperandSpec>,
    pub first_output: usize,
    /// The planned count of points.
    pub len: usize,
    /// As [`Graph::scalar`](skudo_graph::Graph::scalar).
    pub scalar: Option<DType>,
    /// A bit for each output whose own elements may be an input.
    pub in_place: u32,
    /// Whether it is a built-in op with one output.
    pub has_fast_entry: bool,
    /// A bit for each output that is added to, and so must be initialised.
    pub accumulated: u32,
    /// The op, if it compares integers. It then takes numbers that their dtype cannot hold.
    pub comparison: Option<BinaryCmpKind>,
}

/// What a run's operands have settled.
pub struct Bound {
    pub len: usize,
    /// Whether a number leaves a comparison only its [`comparison::fixed_answer`].
    pub has_fixed_answer: bool,
}

impl Binding {
    /// Checks each layout by itself. The first `inputs` are those of inputs.
    #[inline]
    pub fn new(
        space: MemorySpace,
        region: &ElementwiseRegion,
        layouts: &[Axes<'_>],
        inputs: usize,
        dtypes: impl Iterator<Item = DType>,
    ) -> Result<Self> {
        let has_fast_entry =
            region.0.sku.is_some_and(|sku| sku.built_in.is_some() && sku.category != OpCategory::Gradient)
                && inputs <= 2
                && !region.0.graph.reduces();
        let mut places = (0..)
            .zip(region.inputs())
            .filter(|(_, input)| **input != Parameter::Scalar)
            .map(|(place, _)| place);
        let mut specs = Vec::with_capacity(layouts.len());
        for (operand, (layout, dtype)) in layouts.iter().zip(dtypes).enumerate() {
            let name = match (has_fast_entry, operand.checked_sub(inputs)) {
                (true, None) => OperandName::Word(["a", "b"][operand]),
                (true, Some(_)) => OperandName::Word("the output"),
                (false, None) => OperandName::Input(places.next().unwrap_or(operand)),
                (false, Some(output)) => OperandName::Output(output),
            };
            let is_single = layout.checked_len(dtype)? == 1 && operand < inputs;
            if operand >= inputs {
                layout.check_no_overlap()?;
            }
            let role = if is_single { Role::Single } else { Role::Fixed };
            specs.push(OperandSpec { role, ..OperandSpec::fixed(name, dtype, (*layout).into()) });
        }
        Ok(Self {
            name: region.0.name(),
            region: region.clone(),
            space,
            specs,
            first_output: inputs,
            len: 1,
            scalar: region.0.graph.scalar,
            in_place: u32::MAX,
            has_fast_entry,
            accumulated: 0,
            comparison: None,
        })
    }

    /// What to check against, given the first output and its spec.
    #[inline(always)]
    pub fn run(&self, spec: &OperandSpec, lead: &Access<'_>) -> Run {
        let len = lead.place.memory.len;
        let len = match (spec.role, lead.axes_with(&len).shape()) {
            (Role::Flat, &[len]) => len,
            (Role::Dense, shape) => shape.iter().fold(1usize, |len, &extent| len.saturating_mul(extent)),
            _ => self.len,
        };
        Run { op: self.name, space: self.space, len }
    }

    /// Checks the operands, and fills in a slot for each spec and the bits of each number.
    #[inline(always)]
    pub fn bind<'a>(
        &self,
        inputs: impl ExactSizeIterator<Item = Source<Access<'a>>>,
        outputs: &[Access<'_>],
        slots: &mut [Slot],
        bits: &mut [u64],
    ) -> Result<Bound> {
        let (op, definition) = (self.name, &*self.region.0);
        expect_count(op, "inputs", definition.parameters.len(), inputs.len())?;
        let Some(lead) = outputs.first() else { return Ok(Bound { len: 0, has_fixed_answer: false }) };
        let (run, mut has_fixed_answer) = (self.run(&self.specs[self.first_output], lead), false);
        for (output, view) in outputs.iter().enumerate() {
            let spec = &self.specs[self.first_output + output];
            if self.accumulated >> output & 1 != 0 && !view.is_initialised {
                return Err(Error::UninitialisedInPlace { op, operand: spec.name });
            }
            slots[self.first_output + output] = self.slot(spec, view, run, lead)?;
        }
        for (bits, number) in bits.iter_mut().zip(&definition.numbers) {
            if let Number::Constant(constant) = *number {
                *bits = constant;
            }
        }
        // Only one side of a comparison can be replaced.
        let (mut tensor, mut comparison) = (0, self.comparison);
        for (input, (source, parameter)) in inputs.zip(&definition.parameters).enumerate() {
            if *parameter == Parameter::Scalar {
                let Source::Scalar(scalar) = source else {
                    return Err(Error::OperandKind {
                        op,
                        operand: OperandName::Input(input),
                        planned: "a number",
                        given: "a tensor",
                    });
                };
                for ((bits, number), &dtype) in
                    bits.iter_mut().zip(&definition.numbers).zip(&definition.graph.numbers)
                {
                    if let Number::Parameter(place, usage) = *number
                        && place == input
                    {
                        let scalar = usage.number(scalar);
                        let Some(encoded) = encode(scalar, dtype) else {
                            return Err(Error::ScalarDoesNotFit { scalar, dtype });
                        };
                        *bits = encoded;
                    }
                }
                continue;
            }
            let spec = &self.specs[tensor];
            let wrong = |planned, given| Err(Error::OperandKind { op, operand: spec.name, planned, given });
            slots[tensor] = match (source, self.scalar) {
                (Source::Tensor(view), _) => self.slot(spec, &view, run, lead)?,
                (Source::InPlace(output), _)
                    if output < outputs.len() && self.in_place >> output & 1 == 0 =>
                {
                    wrong("a tensor apart from the output", "InPlace")?
                }
                (Source::InPlace(output), _) => match outputs.get(output) {
                    None => wrong("a tensor", "an output that it lacks")?,
                    Some(view) if view.is_initialised => self.slot(spec, view, run, lead)?,
                    Some(_) => return Err(Error::UninitialisedInPlace { op, operand: spec.name }),
                },
                (Source::Scalar(_), None) => wrong("a tensor", "a number")?,
                (Source::Scalar(_), _) if spec.role != Role::Single => {
                    return Err(Error::UnplannedScalar {
                        op,
                        operand: spec.name,
                        planned: spec.planned(run.len),
                    });
                }
                (Source::Scalar(scalar), Some(dtype)) => {
                    let bits = encode(scalar, dtype).or_else(|| {
                        self.equivalent_bits(comparison.take()?, tensor, scalar, &mut has_fixed_answer)
                    });
                    Slot::Scalar(bits.ok_or(Error::ScalarDoesNotFit { scalar, dtype })?)
                }
            };
            tensor += 1;
        }
        Ok(Bound { len: run.len, has_fixed_answer })
    }

    /// Where the loops start in a view, given the first output.
    #[inline(always)]
    fn slot(&self, spec: &OperandSpec, view: &Access<'_>, run: Run, lead: &Access<'_>) -> Result<Slot> {
        if spec.role == Role::Dense && !view.axes().shape().iter().eq(lead.axes().shape()) {
            let (expected, given) = (lead.axes().shape().to_vec(), view.axes().shape().to_vec());
            return Err(Error::OperandShape { op: self.name, operand: spec.name, expected, given });
        }
        spec.slot(run, view)
    }

    /// As [`bind`](Self::bind), for a built-in op on `I` tensors. It gives the length, the slots and the weight's bits, or
    /// `None` if anything is wrong or unusual.
    #[inline(always)]
    pub fn bind_op<const I: usize>(
        &self,
        [first, last]: [Source<Access<'_>>; 2],
        weight: Option<Scalar>,
        out: &Access<'_>,
    ) -> Option<(usize, [Slot; 3], u64)> {
        let weights = &self.region.0.graph.numbers;
        if self.specs.len() != I + 1 || !self.has_fast_entry || weights.len() != usize::from(weight.is_some())
        {
            return None;
        }
        let run = self.run(&self.specs[I], out);
        let (a, result) = (self.op_input(0, first, run, out)?, self.specs[I].try_slot(run, out)?);
        let b = if I == 2 { self.op_input(1, last, run, out)? } else { result };
        let bits = match weight {
            Some(weight) => encode(weight, weights[0])?,
            None => 0,
        };
        Some((run.len, [a, b, result], bits))
    }

    #[inline(always)]
    fn op_input(&self, input: usize, source: Source<Access<'_>>, run: Run, out: &Access<'_>) -> Option<Slot> {
        let spec = &self.specs[input];
        match source {
            Source::Tensor(view) => spec.try_slot(run, &view),
            Source::InPlace(0) if out.is_initialised && self.in_place != 0 => spec.try_slot(run, out),
            Source::Scalar(number) if spec.role == Role::Single => {
                encode(number, self.scalar?).map(Slot::Scalar)
            }
            Source::InPlace(_) | Source::Scalar(_) => None,
        }
    }

    /// The bits that give a comparison's true answers, for a number that its dtype cannot hold.
    #[cold]
    fn equivalent_bits(
        &self,
        kind: BinaryCmpKind,
        operand: usize,
        number: Scalar,
        has_fixed_answer: &mut bool,
    ) -> Option<u64> {
        let dtype = self.scalar?;
        let tensor_first = if operand == 0 { comparison::mirrored(kind) } else { kind };
        let equivalent = comparison::equivalent_number(tensor_first, number, dtype);
        *has_fixed_answer = equivalent.is_none();
        encode(equivalent.unwrap_or(comparison::fixed_number(kind, operand, dtype)), dtype)
    }
}
