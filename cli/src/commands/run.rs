use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, bail};
use skudo::DType;

use super::DeviceFlag;
use crate::{
    expression,
    files::Destination,
    job::Job,
    literal, number,
    operand::Given,
    what::{What, WhatArgs},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skudo run add x.npy bias.npy -o y.npy
  skudo run mul model.safetensors:w -0.5 -o scaled.safetensors
  skudo run pow [[1,2],[3,4]] 2 --dtype f32
  skudo run sum x.npy --axes=0,2 --keepdims
  skudo run rms_norm x.npy weight.npy --eps 1e-6
  skudo run cast x.npy --to bf16 -o x.safetensors
  skudo run 'maximum(a*b+c,0)' x.npy 0.5 bias.npy")]
pub struct Args {
    #[command(flatten)]
    what: WhatArgs,
    #[command(flatten)]
    data: Data,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        self.data.run(&self.what.read()?, out)
    }
}

/// What to run on, and where the results go.
#[derive(clap::Args)]
pub struct Data {
    /// FILE.npy, FILE.safetensors[:NAME], a number, or a literal such as [[1,2],[3,4]]
    #[arg(value_name = "OPERAND", required = true)]
    operands: Vec<String>,
    /// Write to this .npy or .safetensors file, instead of printing
    #[arg(short, long = "output", value_name = "OUT")]
    output: Option<PathBuf>,
    /// The dtype of literals and numbers, when no operand is a file
    #[arg(long, value_name = "T")]
    dtype: Option<DType>,
    /// The weight of lerp
    #[arg(long, value_name = "W")]
    weight: Option<String>,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Data {
    pub fn run(self, what: &What, out: &mut impl Write) -> Result<()> {
        match (what.takes_weight(), &self.weight) {
            (true, None) => bail!("{what} needs --weight, such as --weight 0.5"),
            (false, Some(_)) => bail!("{what} takes no --weight; only lerp does"),
            _ => {}
        }
        let destination = self.output.clone().map(Destination::new).transpose()?;
        let mut job = self.job(what)?;
        job.run()?;
        match (destination, &job.results[..]) {
            (Some(destination), [("out", result)]) => destination.write(result),
            (Some(destination), named) => destination.write_named(
                &named.iter().map(|(name, result)| (name.to_string(), result)).collect::<Vec<_>>(),
            ),
            (None, [("out", result)]) => literal::print(result, out),
            (None, named) => named.iter().try_for_each(|(name, result)| {
                writeln!(out, "{name}:")?;
                literal::print(result, out)
            }),
        }
    }

    fn job(&self, what: &What) -> Result<Job> {
        let device = self.device.open()?;
        let mut given =
            self.operands.iter().map(|text| Given::read(text, &device)).collect::<Result<Vec<_>>>()?;
        let is_op = !matches!(what, What::Expression(_));
        let dtype = match (self.dtype, what.dtype(&given.iter().map(Given::dtype).collect::<Vec<_>>())?) {
            (Some(asked), Some(found)) if is_op && asked != found => {
                bail!(
                    "--dtype is {asked}, but a file holds {found}; nothing is converted, so leave --dtype out"
                )
            }
            (Some(dtype), _) | (_, Some(dtype)) => dtype,
            (None, None) => bail!("no operand is a file, so give --dtype, such as --dtype f32"),
        };
        // A region's scalars take their dtype from a tensor, so it needs one.
        if let [Given::Number(first), rest @ ..] = &given[..]
            && !is_op
            && rest.iter().all(|operand| matches!(operand, Given::Number(_)))
        {
            given[0] = Given::Literal(first);
        }
        let of_numbers = match what {
            What::Op(..) | What::Reducing(..) | What::WideMatmul => dtype,
            What::Expression(text) => {
                let literals =
                    given.iter().any(|operand| matches!(operand, Given::Literal(_))).then_some(dtype);
                expression::dtype_of_numbers(text, given.iter().map(Given::dtype).chain([literals]))
            }
        };
        let operands = given.into_iter().enumerate().map(|(place, operand)| match operand {
            _ if place == 0 && what.has_mask() => operand.into_operand(&device, DType::Bool),
            Given::Number(_) => operand.into_operand(&device, of_numbers),
            _ => operand.into_operand(&device, dtype),
        });
        let weight =
            self.weight.as_ref().map(|text| number::parse(text, dtype).context("cannot read --weight"));
        Job::new(&device, what, dtype, operands.collect::<Result<_>>()?, weight.transpose()?)
    }
}
