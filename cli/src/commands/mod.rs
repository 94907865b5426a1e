pub mod bench;
pub mod check;
pub mod devices;
pub mod explain;
pub mod grad;
pub mod ir;
pub mod list;
pub mod run;

use skudo::{DType, Device, DeviceId, KernelSku, OpKind};

#[derive(clap::Args)]
pub struct DeviceFlag {
    /// cpu, cuda, hip or wgpu, with an optional :ordinal
    #[arg(long, value_name = "D", default_value = "cpu")]
    device: DeviceId,
}

impl DeviceFlag {
    pub fn open(&self) -> skudo::Result<Device> {
        Device::open(self.device)
    }
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only this op
    #[arg(long, value_parser = known_op)]
    op: Option<String>,
    /// Only operands of this dtype
    #[arg(long, value_name = "T")]
    dtype: Option<DType>,
}

impl Filter {
    pub fn ops(&self) -> Vec<OpKind> {
        let is_named = |op: &OpKind, name: &str| op.name() == name || op.to_string() == name;
        OpKind::all().filter(|op| self.op.as_ref().is_none_or(|name| is_named(op, name))).collect()
    }

    pub fn dtypes(&self) -> &[DType] {
        self.dtype.as_ref().map_or(&DType::ALL, std::slice::from_ref)
    }

    pub fn skus<'a>(&self, device: &'a Device) -> Vec<(OpKind, &'a KernelSku)> {
        let found =
            |op| self.dtypes().iter().filter_map(move |&dtype| Some((op, device.sku(op, dtype).ok()?)));
        self.ops().into_iter().flat_map(found).collect()
    }
}

/// `cast` and `bitcast` each stand for all of theirs, and a dtype's name for the casts to it.
fn known_op(name: &str) -> skudo::Result<String> {
    if !["cast", "bitcast"].contains(&name) {
        name.parse::<OpKind>()?;
    }
    Ok(name.to_owned())
}
