use std::fmt;

use skudo_ops::region::{ElementwiseRegion, Parameter};
use skudo_sku::{
    DefaultFloatMode, DynLayout, Error, Result,
    backend::{AsBackend, BatchKernel, Launch, Slot},
    fallible,
};

use super::{binding::Binding, port::Role, region::choose};
use crate::{Inputs, Outputs};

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
pub struct BatchPlan {
    kernel: Box<dyn BatchKernel>,
    binding: Binding,
    serial: bool,
}

impl BatchPlan {
    /// Plans a region for members of any number and size.
    pub fn select(device: &impl AsBackend, region: &ElementwiseRegion) -> Result<Self> {
        let (backend, flat) = (&**device.backend(), DynLayout::contiguous(&[0])?);
        let inputs = region.inputs().iter().filter(|input| matches!(input, Parameter::Tensor(_)));
        let (inputs, outputs) = (vec![flat; inputs.count()], vec![flat; region.outputs().count()]);
        let (mut binding, nest) = choose(backend, region, &inputs, &outputs)?;
        binding
            .ports
            .iter_mut()
            .filter(|port| port.role == Role::Flat)
            .for_each(|port| port.role = Role::Dense);
        Ok(Self { kernel: backend.prepare_batch(region.parts().0, &nest)?, binding, serial: false })
    }

    /// Runs the region on each member: its inputs and its outputs, as [`RegionPlan::run`](crate::RegionPlan::run)
    /// takes them. A member's tensors are row-major and of one shape. If any member is refused, none runs.
    pub fn run(&self, members: impl IntoIterator<Item = (impl Inputs, impl Outputs)>) -> Result<()> {
        // A member may own its inputs, so all are kept until the launch.
        let members = fallible::collect(members)?;
        let _mode = DefaultFloatMode::enter();
        let (tensors, numbers) = (self.binding.ports.len(), self.binding.region.parts().1.len().max(1));
        let mut slots = fallible::filled(Slot::UNUSED, members.len().saturating_mul(tensors))?;
        let mut bits = fallible::filled(0, members.len().saturating_mul(numbers))?;
        let mut launches = fallible::with_capacity(members.len())?;
        let rooms = slots.chunks_mut(tensors).zip(bits.chunks_mut(numbers));
        for (member, ((inputs, outputs), (operands, numbers))) in members.iter().zip(rooms).enumerate() {
            match self.binding.bind(inputs, outputs, operands, numbers) {
                Ok(0) => {}
                Ok(len) => launches.push(Launch { operands, numbers, len, serial: self.serial }),
                Err(cause) => return Err(Error::Member { member, cause: Box::new(cause) }),
            }
        }
        // SAFETY: as in `RegionPlan::run`. All members are borrowed at once, so that holds between them too.
        if launches.is_empty() { Ok(()) } else { unsafe { self.kernel.launch(&launches) } }
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { serial: true, ..self }
    }
}

impl fmt::Debug for BatchPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchPlan").field("region", &self.binding.region).finish_non_exhaustive()
    }
}
