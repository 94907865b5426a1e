//! Adds a bias to activations, clamps them at zero and marks the live ones, all in a host's own vectors.

use skudo::{
    BinaryCmpKind, BinaryCmpPlan, BinaryKind, BinaryPlan, Device, InPlace, Layout, Result, TensorMut,
    TensorRef,
};

const WIDTH: usize = 4;

fn main() -> Result<()> {
    let device = Device::cpu();
    let bias = [0.5, -0.5, 1.0, -1.0];
    let bias = TensorRef::new(&bias, [1, WIDTH])?;

    // A flat plan serves every length, so these two outlast any change of shape.
    let flat = [Layout::contiguous([0]), Layout::scalar(), Layout::contiguous([0])];
    let relu = BinaryPlan::<f32, 1>::select(&device, BinaryKind::Maximum, flat)?;
    let above = BinaryCmpPlan::<f32, 1>::select(&device, BinaryCmpKind::Gt, flat)?;

    for tokens in 1..=3 {
        let mut activations: Vec<f32> = (0..tokens * WIDTH).map(|i| i as f32 / 4.0 - 1.0).collect();
        let mut live = vec![0; activations.len()];

        // A plan with a broadcast is tied to its shapes. Making a new one takes well under a microsecond.
        let rows = TensorMut::new(&mut activations, [tokens, WIDTH])?;
        let add =
            BinaryPlan::select(&device, BinaryKind::Add, [rows.layout(), bias.layout(), rows.layout()])?;
        add.run(InPlace, bias, rows)?;

        relu.run(InPlace, 0.0, &mut activations)?;
        above.run(&activations, 0.0, &mut live)?;
        println!("{activations:?}\n{live:?}");
    }
    Ok(())
}
