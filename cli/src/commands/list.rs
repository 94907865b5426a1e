use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use skudo::{DType, Device, KernelSku, OpKind};

use super::{DeviceFlag, Filter};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    filter: Filter,
    /// Print an array with an object for each SKU
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        let device = self.device.open()?;
        if !self.json {
            return grid(&device, &self.filter.ops(), self.filter.dtypes(), out);
        }
        let objects: Value = self.filter.skus(&device).into_iter().map(|(_, sku)| object(sku)).collect();
        Ok(writeln!(out, "{objects:#}")?)
    }
}

fn object(sku: &KernelSku) -> Value {
    json!({
        "category": format!("{:?}", sku.category),
        "op": sku.name,
        "opcode": sku.op,
        "dtype": sku.dtype.input.name(),
        "output": sku.dtype.output.name(),
        "device": sku.device.to_string(),
        "max_ulp": sku.max_ulp,
    "may_flush": sku.may_flush,
    })
}

fn grid(device: &Device, ops: &[OpKind], dtypes: &[DType], out: &mut impl Write) -> Result<()> {
    let header: String = dtypes.iter().map(|dtype| format!("{dtype:>5}")).collect();
    writeln!(out, "{:19}{header}", "")?;
    let mut count = 0;
    for &op in ops {
        let bounds: Vec<_> =
            dtypes.iter().map(|&dtype| device.sku(op, dtype).ok().map(|sku| sku.max_ulp)).collect();
        let cell = |bound: &Option<u8>| bound.map_or("    .".to_owned(), |steps| format!("{steps:>5}"));
        writeln!(out, "{op:19}{}", bounds.iter().map(cell).collect::<String>())?;
        count += bounds.iter().flatten().count();
    }
    Ok(writeln!(
        out,
        "\nSKUs on {device}: {count}. A number is the most ulps of error, so 0 is exact. A dot is no SKU."
    )?)
}
