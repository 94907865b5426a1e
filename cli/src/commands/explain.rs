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
        writeln!(out, "sku   {}", plan.sku())?;
        writeln!(out, "axes  {}", plan.merged_axes())?;
        writeln!(out, "loop  {}", plan.loop_shape())?;
        if self.source {
            write!(out, "\n{}", plan.source())?;
        }
        Ok(())
    }
}
