//! Puts a result into candle's graph.
//!
//! A node there has at most three operands. A region with more that need gradients gets a chain of nodes, each of which passes
//! `dy` on to the next through a stand-in for the result.

use std::sync::{Arc, Mutex};

use candle_core::{
    Context, CpuStorage, CudaStorage, CustomOp3, Device, Layout, Result, Shape, Storage, Tensor,
    backend::BackendDevice, bail, cpu_backend::CpuDevice,
};
use skudo::{ElementwiseRegion, Scalar};

use crate::call::{Call, untracked};

/// A [`Call`] that owns its parts, and one of its results.
struct Saved {
    region: ElementwiseRegion,
    tensors: Vec<Tensor>,
    numbers: Vec<Scalar>,
    joins_halves: bool,
    output: usize,
}

struct Node {
    saved: Arc<Saved>,
    /// Which of the saved tensors its first operands are.
    wanted: Vec<usize>,
    /// Whether its third operand is the next node.
    is_chained: bool,
    /// It has been worked out already, and candle takes it at once.
    result: Mutex<Option<(Storage, Shape)>>,
}

pub fn track(call: Call<'_>, output: usize, result: (Storage, Shape)) -> Result<Tensor> {
    let is_tracked =
        |&tensor: &usize| call.tensors[tensor].track_op() && call.tensors[tensor].dtype().is_float();
    let tracked = Vec::from_iter((0..call.tensors.len()).filter(is_tracked));
    if tracked.is_empty() || !result.0.dtype().is_float() {
        return Ok(untracked(result));
    }
    let Call { region, tensors, numbers, joins_halves } = call;
    let (tensors, numbers) = (tensors.iter().copied().cloned().collect(), numbers.to_vec());
    node(
        &Arc::new(Saved { region: region.clone(), tensors, numbers, joins_halves, output }),
        &tracked,
        result,
    )
}

fn node(saved: &Arc<Saved>, tracked: &[usize], (storage, shape): (Storage, Shape)) -> Result<Tensor> {
    let is_chained = tracked.len() > 3;
    let (own, rest) = tracked.split_at(if is_chained { 2 } else { tracked.len() });
    let [a, b, mut c] = [0, 1, 2].map(|place| saved.tensors[own[place.min(own.len() - 1)]].clone());
    if is_chained {
        let stand_in = match a.device() {
            Device::Cuda(gpu) => Storage::Cuda(gpu.zeros_impl(&shape, storage.dtype())?),
            _ => Storage::Cpu(CpuDevice.zeros_impl(&shape, storage.dtype())?),
        };
        c = node(saved, rest, (stand_in, shape.clone()))?;
    }
    let result = Mutex::new(Some((storage, shape)));
    a.apply_op3(&b, &c, Node { saved: saved.clone(), wanted: own.to_vec(), is_chained, result })
}

impl Node {
    fn take(&self) -> Result<(Storage, Shape)> {
        self.result.lock().ok().and_then(|mut result| result.take()).context("skudo's result is gone")
    }
}

macro_rules! forward {
    ($method:ident, $kind:ident, $storage:ty) => {
        fn $method(
            &self,
            _: &$storage,
            _: &Layout,
            _: &$storage,
            _: &Layout,
            _: &$storage,
            _: &Layout,
        ) -> Result<($storage, Shape)> {
            match self.take()? {
                (Storage::$kind(storage), shape) => Ok((storage, shape)),
                _ => bail!("skudo's result is on another device"),
            }
        }
    };
}

impl CustomOp3 for Node {
    fn name(&self) -> &'static str {
        "skudo"
    }

    forward!(cpu_fwd, Cpu, CpuStorage);
    forward!(cuda_fwd, Cuda, CudaStorage);

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let Saved { ref region, ref tensors, ref numbers, joins_halves, output } = *self.saved;
        let call = Call { region, tensors: &Vec::from_iter(tensors), numbers, joins_halves };
        let own = call.backward(output, dy, &self.wanted)?;
        let mut all = own.into_iter().chain(self.is_chained.then(|| dy.clone()));
        Ok((all.next(), all.next(), all.next()))
    }
}
