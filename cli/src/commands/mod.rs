pub mod bench;
pub mod check;
pub mod devices;
pub mod explain;
pub mod list;
pub mod run;

use skudo::{Device, DeviceId};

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
