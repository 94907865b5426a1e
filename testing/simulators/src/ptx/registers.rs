//! One warp's registers.

use super::lanes::{Mask, Row, WARP, members};
use super::program::{Initial, Program, Slot};
use crate::machine::Launch;
use crate::machine::launch::coordinates;

/// What an unwritten register holds: a different value in each lane, true in some and false in others.
static JUNK: Row = {
    let mut row = [0; WARP];
    let mut lane = 0;
    while lane < WARP {
        row[lane] = 0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(lane as u64 + 1);
        lane += 1;
    }
    row
};

#[derive(Default)]
pub struct Registers {
    rows: Vec<Row>,
    /// Unwritten rows read as junk, which spares filling thousands of them for each warp.
    written: Vec<bool>,
    /// The rows that the launch sets, and no thread does.
    preset: Vec<bool>,
    /// The slots that differ from warp to warp.
    indices: Vec<(usize, Initial)>,
}

impl Registers {
    pub fn begin_launch(&mut self, program: &Program, launch: &Launch) {
        self.rows.resize(self.rows.len().max(program.slots.len()), JUNK);
        self.preset.clear();
        self.preset.extend(program.slots.iter().map(|initial| !matches!(initial, Initial::Junk)));
        self.indices.clear();
        for (slot, &initial) in program.slots.iter().enumerate() {
            let value = match initial {
                Initial::Junk => continue,
                Initial::Constant(value) => value,
                Initial::BlockSize { axis } => launch.block[axis].into(),
                Initial::GridSize { axis } => launch.grid[axis].into(),
                Initial::Argument { parameter, offset, ty } => {
                    let bytes = &launch.arguments[parameter][offset..][..ty.bytes()];
                    ty.width().extend(bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
                }
                Initial::ThreadIndex { .. } | Initial::BlockIndex { .. } => {
                    self.indices.push((slot, initial));
                    continue;
                }
            };
            self.rows[slot].fill(value);
        }
    }

    pub fn begin_warp(&mut self, launch: &Launch, block: [u32; 3], first_thread: usize) {
        self.written.clone_from(&self.preset);
        for &(slot, initial) in &self.indices {
            let thread = |lane| coordinates((first_thread + lane) as u64, launch.block);
            match initial {
                Initial::ThreadIndex { axis } => {
                    self.rows[slot] = std::array::from_fn(|lane| thread(lane)[axis].into())
                }
                Initial::BlockIndex { axis } => self.rows[slot].fill(block[axis].into()),
                _ => {}
            }
        }
    }

    #[inline(always)]
    pub fn read(&self, slot: Slot) -> &Row {
        if self.written[slot as usize] { &self.rows[slot as usize] } else { &JUNK }
    }

    #[inline(always)]
    pub fn write(&mut self, slot: Slot, threads: Mask, values: &Row) {
        let was_written = std::mem::replace(&mut self.written[slot as usize], true);
        let row = &mut self.rows[slot as usize];
        if threads == Mask::MAX {
            *row = *values;
            return;
        }
        if !was_written {
            *row = JUNK;
        }
        members(threads).for_each(|lane| row[lane] = values[lane]);
    }
}
