use std::io::Write;

use anyhow::{Result, ensure};
use skudo::{GradientKind, OpKind};

use super::run::Data;
use crate::what::{Settings, Side, What};

#[derive(clap::Args)]
#[command(after_help = "The operands are the op's own, and then dy. Examples:
  skudo grad mul x.npy scale.npy dy.npy -o gradients.safetensors
  skudo grad tanh [0,1] [1,1] --dtype f32")]
pub struct Args {
    /// An op on floats, such as pow
    op: OpKind,
    #[command(flatten)]
    data: Data,
    /// Leave out one result
    #[arg(long)]
    skip: Option<Side>,
    #[command(flatten)]
    settings: Settings,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        let what = self.settings.apply(What::Op(self.op, None), true)?;
        if let What::Reducing(..) = what {
            ensure!(self.skip.is_none(), "only the gradient of an elementwise op takes --skip");
            return self.data.run(&what, out);
        }
        self.data.run(&What::Op(GradientKind::of(self.op)?.into(), self.skip), out)
    }
}
