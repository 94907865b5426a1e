//! Asks at start-up what a device can do, as an engine would before it builds its graph.

use skudo::{BinaryKind, DType, Device, Result};

fn main() -> Result<()> {
    let device = Device::best()?;
    println!("{device:?} has {} SKUs. These bf16 ones are not exact:", device.skus().len());
    for sku in device.skus().iter().filter(|sku| sku.dtype.input == DType::BF16 && sku.max_ulp > 0) {
        println!("  {sku}");
    }
    if let Err(reason) = device.sku(BinaryKind::Atan2, DType::I32) {
        println!("{reason}");
    }
    Ok(())
}
