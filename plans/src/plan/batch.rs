use arrayvec::ArrayVec;
use skudo_graph::backend::{AsBackend, Launch, Slot};
use skudo_sku::{DefaultFloatMode, DynLayout, Error, Result, expect_count, fallible, limits::MAX_TENSORS};

use super::{
    Plan,
    run::Prepared,
    select::{Choice, all_layouts},
    spec::Role,
};
use crate::{
    operand_lists::{Inputs, Outputs},
    registry::{ElementwiseRegion, Parameter},
};

/// A region, ready to run over many tensors of different sizes at once: in one launch, one submit, or one fork
/// and join. [`ElementwiseRegion::of`] makes a region of a single op.
///
/// ```
/// use skudo::{BatchPlan, BinaryKind, DType, Device, ElementwiseRegion, InPlace, Tensor};
///
/// let device = Device::best()?;
/// let tensor = |data: &[f32]| Tensor::from_slice(&device, [data.len()], data);
/// let mut sums = [tensor(&[1.0])?, tensor(&[2.0, 3.0])?];
/// let terms = [tensor(&[10.0])?, tensor(&[20.0, 30.0])?];
///
/// let add = BatchPlan::select(&device, &ElementwiseRegion::of(BinaryKind::Add, DType::F32)?)?;
/// add.run(sums.iter_mut().zip(&terms).map(|(sum, term)| ((InPlace, term), sum)))?;
/// assert_eq!(sums[1].to_vec()?, [22.0, 33.0]);
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BatchPlan(Plan);

impl BatchPlan {
    /// Plans a region for members of any number and size.
    pub fn select(device: &impl AsBackend, region: &ElementwiseRegion) -> Result<Self> {
        let (backend, flat) = (&**device.backend(), DynLayout::contiguous(&[0])?);
        let inputs = region.inputs().iter().filter(|input| matches!(input, Parameter::Tensor(_)));
        let (inputs, outputs) = (vec![flat; inputs.count()], vec![flat; region.outputs().count()]);
        let mut choice = Choice::new(backend, region, &all_layouts(backend, region, &inputs, &outputs)?)?;
        choice
            .binding
            .specs
            .iter_mut()
            .filter(|spec| spec.role == Role::Flat)
            .for_each(|spec| spec.role = Role::Dense);
        choice.load(true).map(Self)
    }

    /// Runs the region on each member: its inputs and its outputs, as [`Plan::run`]
    /// takes them. A member's tensors are row-major and of one shape. If any member is refused, none runs.
    pub fn run(&self, members: impl IntoIterator<Item = (impl Inputs, impl Outputs)>) -> Result<()> {
        // A member may own its inputs, so all are kept until the launch.
        let mut members = fallible::collect(members)?;
        let (_mode, Prepared { kernel, binding, .. }) = (DefaultFloatMode::enter(), &*self.0.prepared);
        let (tensors, numbers) = (binding.specs.len(), binding.region.0.numbers.len().max(1));
        let mut slots = fallible::filled(Slot::UNUSED, members.len().saturating_mul(tensors))?;
        let mut bits = fallible::filled(0, members.len().saturating_mul(numbers))?;
        let mut launches = fallible::with_capacity(members.len())?;
        let rooms = slots.chunks_mut(tensors).zip(bits.chunks_mut(numbers));
        for (member, ((inputs, outputs), (operands, numbers))) in members.iter_mut().zip(rooms).enumerate() {
            let (outputs, mut targets) = (outputs.targets(), ArrayVec::<_, MAX_TENSORS>::new());
            let bound = expect_count(binding.name, "outputs", tensors - binding.first_output, outputs.len())
                .and_then(|()| {
                    targets.extend(outputs);
                    binding.bind(inputs.sources(), &targets, operands, numbers)
                });
            match bound.map(|bound| bound.len) {
                Ok(0) => {}
                Ok(len) => {
                    launches.push(Launch { operands, numbers, workspace: None, len, serial: self.0.serial })
                }
                Err(cause) => return Err(Error::Member { member, cause: Box::new(cause) }),
            }
        }
        // SAFETY: as in `Plan::launch`. All members are borrowed at once, so that holds between them too.
        if launches.is_empty() { Ok(()) } else { unsafe { kernel.launch_batch(&launches) } }
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self(self.0.serial())
    }
}
