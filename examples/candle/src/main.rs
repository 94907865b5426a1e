//! Adds bitwise ops to candle. skudo reads candle's own storage, in any layout, and writes the result's.

use candle_core::{CpuStorage, CustomOp2, Error, Layout, Result, Shape, Tensor, WithDType, bail};
use skudo::{BinaryKind, DynLayout, DynPlan, DynTensorMut, DynTensorRef, Element};

struct Bitwise(BinaryKind);

impl Bitwise {
    fn on<T: Element + WithDType>(
        &self,
        operands: [(&[T], &Layout); 2],
    ) -> skudo::Result<(CpuStorage, Shape)> {
        let [a, b] = operands.map(|(data, layout)| {
            let strides: Vec<_> = layout.stride().iter().map(|&stride| stride as isize).collect();
            DynTensorRef::from_slice(data, DynLayout::new(layout.dims(), &strides)?, layout.start_offset())
        });
        let (a, b) = (a?, b?);
        let shape = skudo::broadcast_shapes(a.layout().shape(), b.layout().shape())?;
        let (mut result, layout) = (vec![T::zero(); shape.iter().product()], DynLayout::contiguous(&shape)?);

        let plan =
            DynPlan::select(&skudo::Device::cpu(), self.0, a.dtype(), [a.layout(), b.layout(), layout])?;
        plan.run(a, b, DynTensorMut::from_slice(&mut result, layout, 0)?)?;
        Ok((T::to_cpu_storage_owned(result), shape.into()))
    }
}

impl CustomOp2 for Bitwise {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn cpu_fwd(
        &self,
        a: &CpuStorage,
        of_a: &Layout,
        b: &CpuStorage,
        of_b: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        use CpuStorage::{I32, I64, U8, U32};
        match (a, b) {
            (U8(a), U8(b)) => self.on([(a, of_a), (b, of_b)]),
            (U32(a), U32(b)) => self.on([(a, of_a), (b, of_b)]),
            (I32(a), I32(b)) => self.on([(a, of_a), (b, of_b)]),
            (I64(a), I64(b)) => self.on([(a, of_a), (b, of_b)]),
            _ => bail!("{} needs two tensors of one integer dtype", self.name()),
        }
        .map_err(Error::wrap)
    }
}

fn main() -> Result<()> {
    let device = candle_core::Device::Cpu;
    let packed = Tensor::new(&[[0x10u32, 0x32], [0x54, 0x76]], &device)?.t()?;
    let shifted = packed
        .apply_op2_no_bwd(&Tensor::new(&[0u32, 4], &device)?, &Bitwise(BinaryKind::BitwiseRightShift))?;
    let nibbles =
        shifted.apply_op2_no_bwd(&Tensor::new(15u32, &device)?, &Bitwise(BinaryKind::BitwiseAnd))?;
    assert_eq!(nibbles.to_vec2::<u32>()?, [[0, 5], [2, 7]]);
    println!("{nibbles}");
    Ok(())
}
