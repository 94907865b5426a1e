use std::{io::Write, path::PathBuf};

use anyhow::{Result, bail};
use skudo::{DType, OpKind, Scalar};

use super::DeviceFlag;
use crate::{
    files::Destination,
    job::{Job, common_dtype},
    literal,
    operand::Given,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skudo run add x.npy bias.npy -o y.npy
  skudo run mul model.safetensors:w -0.5 -o scaled.safetensors
  skudo run pow [[1,2],[3,4]] 2 --dtype f32")]
pub struct Args {
    /// An op that `skudo list` shows, such as floor_divide
    op: OpKind,
    /// FILE.npy, FILE.safetensors[:NAME], a number, or a literal such as [[1,2],[3,4]]
    #[arg(allow_hyphen_values = true)]
    a: String,
    /// The second operand, in the same forms
    #[arg(allow_hyphen_values = true)]
    b: String,
    /// Write the result to this .npy or .safetensors file, instead of printing it
    #[arg(short, long = "output", value_name = "OUT")]
    output: Option<PathBuf>,
    /// The dtype of literals and numbers, when no operand is a file
    #[arg(long, value_name = "T")]
    dtype: Option<DType>,
    /// The weight of lerp
    #[arg(long, value_name = "W", allow_hyphen_values = true)]
    weight: Option<Scalar>,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        match (self.op.takes_weight(), self.weight) {
            (true, None) => bail!("{} needs --weight, such as --weight 0.5", self.op),
            (false, Some(_)) => bail!("{} takes no --weight; only lerp does", self.op),
            _ => {}
        }
        let destination = self.output.map(Destination::new).transpose()?;
        let device = self.device.open()?;
        let [a, b] = [Given::read(&self.a, &device)?, Given::read(&self.b, &device)?];
        let dtype = match (self.dtype, common_dtype(self.op, [a.dtype(), b.dtype()])?) {
            (Some(asked), Some(found)) if asked != found => {
                bail!(
                    "--dtype is {asked}, but a file holds {found}; nothing is converted, so leave --dtype out"
                )
            }
            (Some(dtype), _) | (_, Some(dtype)) => dtype,
            (None, None) => bail!("no operand is a file, so give --dtype, such as --dtype f32"),
        };
        let operands = [a.into_operand(&device, dtype)?, b.into_operand(&device, dtype)?];
        let mut job = Job::new(&device, self.op, dtype, operands, self.weight)?;
        job.run(1)?;
        match destination {
            Some(destination) => destination.write(&job.result),
            None => literal::print(&job.result, out),
        }
    }
}
