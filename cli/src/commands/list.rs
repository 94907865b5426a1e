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
            return grids(&device, &self.filter.ops(), self.filter.dtypes(), out);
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

/// A grid for each category, with a row for each op and a column for each dtype of its operands.
fn grids(device: &Device, ops: &[OpKind], dtypes: &[DType], out: &mut impl Write) -> Result<()> {
    let width = |dtype: &DType| 5.max(dtype.name().len() + 1);
    let header: String = dtypes.iter().map(|dtype| format!("{dtype:>0$}", width(dtype))).collect();
    let mut count = 0;
    for ops in ops.chunk_by(|op, next| op.category() == next.category()) {
        writeln!(out, "{:23}{header}", format!("{:?}", ops[0].category()))?;
        for &op in ops {
            let bounds: Vec<_> =
                dtypes.iter().map(|&dtype| device.sku(op, dtype).ok().map(|sku| sku.max_ulp)).collect();
            let cell = |(bound, dtype): (&Option<u8>, _)| {
                format!("{:>1$}", bound.map_or(".".to_owned(), |ulps| ulps.to_string()), width(dtype))
            };
            let name = if let OpKind::Cast(to) = op { format!("to {to}") } else { op.to_string() };
            writeln!(out, "  {name:21}{}", bounds.iter().zip(dtypes).map(cell).collect::<String>())?;
            count += bounds.iter().flatten().count();
        }
        writeln!(out)?;
    }
    Ok(writeln!(
        out,
        "SKUs on {device}: {count}. A number is the most ulps of error, so 0 is exact. A dot is no SKU."
    )?)
}
