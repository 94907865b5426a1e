//! A backend from outside: it interprets f32 additions and products, one element at a time, in the host's memory.

mod common;

use std::{borrow::Cow, sync::Arc};

use common::assert_refused;
use skudo::{
    BinaryKind, BinaryPlan, DType, Device, DeviceId, DeviceKind, Error, MemorySpace, Plan, RegionBuilder,
    Result, Tensor,
    backend::{Backend, Buffer, Graph, IterationSpace, Job, Kernel, Launch, Node, Sku, Slot},
};

const ID: DeviceId = DeviceId { kind: DeviceKind::Custom, ordinal: 0 };

#[derive(Debug)]
struct Toy;

fn understands(graph: &Graph) -> bool {
    let is_known = |name, dtype| ["add", "mul"].contains(&name) && dtype == DType::F32;
    !graph.steps.is_empty()
        && graph.steps.iter().all(|step| step.op().is_some_and(|op| is_known(op.name, op.dtype)))
}

// SAFETY: the interpreter touches only the elements of its space, and no other backend has this id.
unsafe impl Backend for Toy {
    fn space(&self) -> MemorySpace {
        MemorySpace { device: ID, ..MemorySpace::HOST }
    }

    fn describe(&self) -> String {
        "an interpreter".to_owned()
    }

    fn has(&self, sku: &Sku) -> bool {
        understands(&sku.graph) && sku.graph.inputs.len() == 2
    }

    fn prepare(&self, job: &Job<'_>) -> Result<Box<dyn Kernel>> {
        if !understands(job.graph) {
            return Err(Error::Driver {
                device: ID,
                action: "load a kernel",
                reason: "it only adds and multiplies".to_owned(),
            });
        }
        Ok(Box::new(Interpreter(job.graph.clone(), job.space.clone())))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(Memory(Vec::leak(vec![0u64; bytes.div_ceil(8)]).as_mut_ptr().expose_provenance(), bytes)))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

/// An address and a length. It is never freed.
struct Memory(usize, usize);

impl Buffer for Memory {
    fn base(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        // SAFETY: the bytes have the buffer's length.
        unsafe { self.base().copy_from(bytes.as_ptr(), self.1) };
        Ok(())
    }

    fn read(&self) -> Result<Cow<'_, [u8]>> {
        // SAFETY: the buffer has this many initialised bytes.
        Ok(unsafe { std::slice::from_raw_parts(self.base(), self.1) }.into())
    }
}

struct Interpreter(Arc<Graph>, IterationSpace);

impl Kernel for Interpreter {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let Self(graph, space) = self;
        for point in 0..launch.len {
            // A flat space takes its length from the launch, so the outermost axis does not wrap.
            let slot = |operand: usize| {
                let (outermost, inner) = space.parallel.split_last().unwrap();
                let (offset, rest) = inner.iter().fold((0, point), |(offset, rest), axis| {
                    (offset + (rest % axis.extent) as isize * axis.strides[operand], rest / axis.extent)
                });
                launch.operands[operand].shifted(4 * (offset + rest as isize * outermost.strides[operand]))
            };
            let value = |node, results: &[f32]| match node {
                Node::Step(step, _) => results[step],
                Node::Number(number) => f32::from_bits(launch.numbers[number] as u32),
                Node::Constant(bits, _) => f32::from_bits(bits as u32),
                Node::Input(input) => match slot(input) {
                    Slot::Scalar(bits) => f32::from_bits(bits as u32),
                    // SAFETY: the launch's promise.
                    tensor => unsafe { *tensor.pointer().unwrap() },
                },
            };
            let mut results = Vec::new();
            for step in &graph.steps {
                let [a, b] = [0, 1].map(|side| value(step.operands[side], &results));
                results.push(if step.op().unwrap().name == "add" { a + b } else { a * b });
            }
            for (output, &node) in (space.inputs..).zip(&graph.outputs) {
                // SAFETY: the launch's promise.
                unsafe { *slot(output).pointer().unwrap() = value(node, &results) };
            }
        }
        Ok(())
    }
}

#[test]
fn it_is_a_device_with_the_skus_that_it_has() {
    let toy = Device::from_backend(Toy);
    assert_eq!(format!("{toy:?}"), "custom:0 (an interpreter)");
    assert_eq!(
        toy.skus().iter().map(|sku| (sku.name, sku.device)).collect::<Vec<_>>(),
        [("add", ID), ("mul", ID)]
    );
    assert_refused(toy.sku(BinaryKind::Add, DType::F64), &["add", "f64", "f32"]);
}

#[test]
fn it_runs_skus_and_regions_on_its_own_tensors() -> Result<()> {
    let toy = Device::from_backend(Toy);
    let x = Tensor::from_slice(&toy, [2, 2], &[1f32, 2., 3., 4.])?;
    let (row, mut y) = (Tensor::from_slice(&toy, [1, 2], &[10f32, 20.])?, Tensor::zeros(&toy, [2, 2])?);
    let transposed = x.view().transpose(0, 1)?;
    let add =
        BinaryPlan::<f32, 2>::select(&toy, BinaryKind::Add, [transposed.layout(), row.layout(), y.layout()])?;
    add.run(transposed, &row, &mut y)?;
    assert_eq!(y.to_vec()?, [11., 23., 12., 24.]);
    assert_refused(add.run(transposed, &[1f32, 2.], &mut y), &["custom:0", "cpu"]);

    let region = RegionBuilder::new();
    let [a, b] = region.inputs(DType::F32);
    Plan::run_once(&toy, &region.finish(&[a * b + 0.5])?, (&x, &row), &mut y)?;
    assert_eq!(y.to_vec()?, [10.5, 40.5, 30.5, 80.5]);
    assert_refused(Plan::run_once(&toy, &region.finish(&[a / b])?, (&x, &row), &mut y), &["only adds"]);
    Ok(())
}
