use std::io::Write;

use anyhow::Result;

use crate::spec::Workload;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    workload: Workload,
    /// Also print the kernel's text
    #[arg(long)]
    source: bool,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        let plan = self.workload.plan()?;
        let (axes, loop_shape) = (plan.general().merged_axes(), plan.general().loop_shape());
        writeln!(out, "sku   {}\naxes  {axes}\nloop  {loop_shape}", plan.title())?;
        if self.source {
            write!(out, "\n{}", plan.general().source())?;
        }
        Ok(())
    }
}
