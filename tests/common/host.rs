//! A host program's own stream, on CUDA or HIP, and the graphs that it captures.

use std::{
    error::Error,
    ffi::c_void,
    ptr::null_mut,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

use libloading::Library;
use skudo::{
    BinaryKind, BinaryPlan, Device, DeviceKind, Element, Layout,
    cuda::cudarc::driver::{
        CudaContext, CudaStream,
        sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
    },
};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

type Handle = *mut c_void;

/// Calls a HIP function that must succeed.
macro_rules! hip {
    ($function:ident($($argument:expr => $type:ty),*)) => {{
        // SAFETY: this is the function's signature.
        let function = unsafe { hip_runtime().get::<extern "C" fn($($type),*) -> i32>(stringify!($function)) };
        assert_eq!(function.unwrap()($($argument),*), 0, stringify!($function));
    }};
}

pub fn hip_runtime() -> &'static Library {
    static RUNTIME: LazyLock<Library> = LazyLock::new(|| {
        let names = ["libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so"];
        // SAFETY: skudo has loaded it already.
        names.into_iter().find_map(|name| unsafe { Library::new(name) }.ok()).expect("the HIP runtime")
    });
    &RUNTIME
}

pub enum Host {
    Cuda(Arc<CudaStream>),
    /// It is never destroyed, so it outlives whatever a test makes from it.
    Hip(Handle),
}

impl Host {
    /// Making a stream may wait for the whole GPU, which would spoil another test's capture.
    pub fn turn() -> MutexGuard<'static, ()> {
        static TURN: Mutex<()> = Mutex::new(());
        TURN.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn new(kind: DeviceKind) -> Option<Self> {
        if !super::is_tested(kind.name()) {
            return None;
        }
        super::present(kind.name(), kind.name().parse::<Device>())?;
        if kind == DeviceKind::Cuda {
            return Some(Self::Cuda(CudaContext::new(0).unwrap().new_stream().unwrap()));
        }
        let mut stream = null_mut();
        hip!(hipStreamCreate(&mut stream => &mut Handle));
        Some(Self::Hip(stream))
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Cuda(stream) => skudo::cuda::device(stream.clone()).unwrap(),
            // SAFETY: the stream is of GPU 0, and is never destroyed.
            Self::Hip(stream) => unsafe { skudo::hip::device(0, *stream) }.unwrap(),
        }
    }

    /// Captures `work` in the strictest mode. The result launches the graph, and destroys it when dropped.
    pub fn capture(&self, work: impl FnOnce() -> Outcome) -> Outcome<Box<dyn Fn()>> {
        match *self {
            Self::Cuda(ref stream) => {
                stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
                work()?;
                let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
                let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;
                Ok(Box::new(move || graph.launch().unwrap()))
            }
            Self::Hip(stream) => {
                let (mut graph, mut runnable) = (null_mut(), HipGraph(null_mut()));
                hip!(hipStreamBeginCapture(stream => Handle, 0 => u32));
                work()?;
                hip!(hipStreamEndCapture(stream => Handle, &mut graph => &mut Handle));
                hip!(hipGraphInstantiate(&mut runnable.0 => &mut Handle, graph => Handle, null_mut() => Handle, null_mut() => Handle, 0 => usize));
                hip!(hipGraphDestroy(graph => Handle));
                Ok(Box::new(move || runnable.launch(stream)))
            }
        }
    }
}

struct HipGraph(Handle);

impl HipGraph {
    fn launch(&self, stream: Handle) {
        hip!(hipGraphLaunch(self.0 => Handle, stream => Handle));
    }
}

impl Drop for HipGraph {
    fn drop(&mut self) {
        if !self.0.is_null() {
            hip!(hipGraphExecDestroy(self.0 => Handle));
        }
    }
}

pub fn flat_add<T: Element>(device: &Device) -> skudo::Result<BinaryPlan<T, 1>> {
    BinaryPlan::select(device, BinaryKind::Add, [Layout::contiguous([0]); 3])
}
