use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use skudo::ir::{self, ProgramPlan, TensorId};

use super::DeviceFlag;
use crate::files::{self, Destination};

#[derive(clap::Args)]
#[command(after_help = "Example:
  skudo ir program.json inputs.safetensors -o outputs.safetensors")]
pub struct Args {
    /// A JSON array of IntOperationIr, as burn-ir 0.22 writes it
    program: PathBuf,
    /// A .safetensors file, with each input named by its id in decimal
    inputs: PathBuf,
    /// The .safetensors file for every result that is not later read with status ReadWrite
    #[arg(short, long = "output", value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let destination = Destination::new(self.output)?;
        let read_program = || -> Result<_> { Ok(ir::from_json(fs::read(&self.program)?)?) };
        let program = read_program().with_context(|| format!("cannot read {}", self.program.display()))?;
        let device = self.device.open()?;
        let (names, inputs): (Vec<_>, Vec<_>) = files::read_all(&self.inputs, &device)?.into_iter().unzip();
        let id = |name: &String| {
            name.parse().map(TensorId::new).ok().with_context(|| {
                format!(
                    "{} has a tensor named `{name}`; name each by its id, such as `7`",
                    self.inputs.display()
                )
            })
        };
        let ids: Vec<_> = names.iter().map(id).collect::<Result<_>>()?;

        let mut plan = ProgramPlan::select(&device, &program, ids)?;
        let outputs = plan.run_allocating(inputs)?;
        let names = plan.outputs().map(|output| output.id.to_string());
        destination.write_named(&names.zip(&outputs).collect::<Vec<_>>())
    }
}
