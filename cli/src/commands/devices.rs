use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use skudo::{Device, DeviceKind, Error};

#[derive(clap::Args)]
pub struct Args {
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        let mut rows = Vec::new();
        for kind in DeviceKind::ALL {
            match Device::all_of(kind) {
                Ok(devices) => rows.extend(devices.into_iter().map(Ok)),
                Err(Error::NoDevice { reason, .. }) => rows.push(Err((kind, reason))),
                Err(error) => return Err(error.into()),
            }
        }
        if self.json {
            let object = |row: Result<Device, (DeviceKind, String)>| match row {
                Ok(device) => json!({
                    "device": device.to_string(),
                    "available": true,
                    "description": device.description(),
                    "skus": device.skus().len(),
                }),
                Err((kind, reason)) => json!({ "device": kind.name(), "available": false, "reason": reason }),
            };
            return Ok(writeln!(out, "{:#}", rows.into_iter().map(object).collect::<Value>())?);
        }
        for row in rows {
            match row {
                Ok(device) => {
                    writeln!(out, "{device:7} {}; {} SKUs", device.description(), device.skus().len())?
                }
                Err((kind, reason)) => writeln!(out, "{kind:7} none: {reason}")?,
            }
        }
        Ok(())
    }
}
