//! A program's launches, packed for running.

use std::sync::Arc;

use skudo_graph::backend::{Kernel, Launch, Slot};
use skudo_sku::{DefaultFloatMode, Result, limits::MAX_TENSORS};

use super::{
    flow::Flow,
    kernels::{Argument, Loaded},
    memory::Homes,
};
use crate::{IrError, error::Site, growth};

#[derive(Default)]
pub struct Commands {
    commands: Vec<Command>,
    /// Those of every command, end to end.
    operands: Vec<Operand>,
    numbers: Vec<u64>,
    /// Each command's first operation. Only an error reads these.
    sites: Vec<Site>,
}

struct Command {
    kernel: Arc<dyn Kernel>,
    len: usize,
    operands: usize,
    numbers: usize,
}

enum Operand {
    Home(usize),
    Bits(u64),
}

impl Commands {
    pub fn new(flow: &Flow<'_>, launches: Vec<Loaded>, homes: &Homes) -> Result<Self> {
        let mut list = Self::default();
        for Loaded { group, kernel, operands, numbers } in launches {
            let len = flow.values[group.writes[0]].len;
            if len == 0 {
                continue;
            }
            growth::push(
                &mut list.commands,
                Command { kernel, len, operands: operands.len(), numbers: numbers.len() },
            )?;
            for argument in operands {
                let operand = match argument {
                    Argument::Value(value) => Operand::Home(homes.of(value)),
                    Argument::Bits(bits) => Operand::Bits(bits),
                };
                growth::push(&mut list.operands, operand)?;
            }
            numbers.into_iter().try_for_each(|number| growth::push(&mut list.numbers, number))?;
            growth::push(&mut list.sites, flow.nodes[group.nodes.start].site)?;
        }
        Ok(list)
    }

    pub fn launches(&self) -> usize {
        self.commands.len()
    }

    /// # Safety
    ///
    /// Each home is live memory of the kernels' device, aligned and large enough for its values, and the inputs are
    /// initialised. A home that is written overlaps no other, except an input that has its very address, shape and
    /// dtype, and is last read before it is written or by the elementwise launch that first writes it.
    pub unsafe fn run(&self, homes: &[Slot], serial: bool) -> Result<(), IrError> {
        let _mode = DefaultFloatMode::enter();
        let mut slots = [Slot::UNUSED; MAX_TENSORS];
        let (mut operands, mut later_numbers) = (self.operands.iter(), &self.numbers[..]);
        for (command, site) in self.commands.iter().zip(&self.sites) {
            let slots = &mut slots[..command.operands];
            for (slot, operand) in slots.iter_mut().zip(&mut operands) {
                *slot = match *operand {
                    Operand::Home(home) => homes[home],
                    Operand::Bits(bits) => Slot::Scalar(bits),
                };
            }
            let numbers;
            (numbers, later_numbers) = later_numbers.split_at(command.numbers);
            // SAFETY: the kernel was loaded for these values' row-major layouts, which fit their homes. Two values
            // that one launch touches share a home only in place, and an earlier launch wrote each one that it reads.
            unsafe {
                command.kernel.launch(&Launch {
                    operands: slots,
                    numbers,
                    workspace: None,
                    len: command.len,
                    serial,
                })
            }
            .map_err(|error| site.refuse(error))?;
        }
        Ok(())
    }
}
