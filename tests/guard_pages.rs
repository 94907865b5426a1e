//! No CPU kernel touches a byte before or after its buffers. One that does ends the test with a segmentation fault.
#![cfg(unix)]

mod common;

use std::{ptr::null_mut, slice};

use skudo::{
    BinaryCmpKind, BinaryKind, DType, Device, DynLayout, DynOperand, DynPlan, DynTensorMut, DynTensorRef,
    InPlace, OpKind, Result,
};
use skudo_reference::Checker;

/// Pages with a protected one on either side. They are never unmapped.
struct Fenced(&'static mut [u8]);

impl Fenced {
    fn new(least: usize) -> Self {
        // SAFETY: the mapping is new and stays, and the slice is the part of it that is opened.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let (len, private) = (least.next_multiple_of(page), libc::MAP_PRIVATE | libc::MAP_ANON);
            let mapping = libc::mmap(null_mut(), len + 2 * page, libc::PROT_NONE, private, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let start = mapping.byte_add(page);
            assert_eq!(libc::mprotect(start, len, libc::PROT_READ | libc::PROT_WRITE), 0);
            Self(slice::from_raw_parts_mut(start.cast(), len))
        }
    }

    /// Exactly the bytes that a layout spans, against one fence or the other, and where its index 0 is.
    fn place(&mut self, layout: DynLayout, dtype: DType, at_end: bool) -> (&mut [u8], usize) {
        let reaches = || layout.axes().iter().map(|(extent, stride)| (extent as isize - 1) * stride);
        let len = (1 + reaches().map(isize::unsigned_abs).sum::<usize>()) * dtype.size();
        let start = if at_end { self.0.len() - len } else { 0 };
        (&mut self.0[start..][..len], reaches().map(|reach| reach.min(0).unsigned_abs()).sum())
    }
}

/// Every family of layouts that an operand may have. The first [`WRITABLE`] also suit an output.
fn families([rows, columns]: [usize; 2]) -> [DynLayout; 10] {
    let (r, c) = (rows as isize, columns as isize);
    let strides =
        [[c, 1], [c + 3, 1], [1, r], [-c, -1], [2 * c, 2], [-1, r + 1], [0, 1], [1, 0], [0, -1], [0, 0]];
    strides.map(|strides| DynLayout::new(&[rows, columns], &strides).unwrap())
}

const WRITABLE: usize = 6;
const WEIGHT: f64 = 0.25;
/// They differ because valgrind gives the wrong sign to the zero of a negated fma, and so to `mod(x, x)`.
const BYTES: [u8; 2] = [3, 2];

struct Arena([Fenced; 3]);

impl Arena {
    /// Each operand repeats one byte, so every result of a run is the same.
    fn new(bytes: usize) -> Self {
        let mut arena = Self([bytes; 3].map(Fenced::new));
        arena.0.iter_mut().zip(BYTES).for_each(|(operand, byte)| operand.0.fill(byte));
        arena
    }

    fn run(&mut self, device: &Device, op: OpKind, dtype: DType, layouts: [DynLayout; 3]) -> Result<()> {
        let plan = match op.operands() {
            1 => DynPlan::select_unary(device, op, dtype, [layouts[0], layouts[2]])?,
            _ => DynPlan::select(device, op, dtype, layouts)?,
        };
        let (output, checker) = (plan.sku().dtype.output, Checker::new(plan.sku(), WEIGHT));
        let [a_bits, b_bits] = BYTES.map(|byte| dtype.truncate(u64::from_le_bytes([byte; 8])));
        let [a, b, out] = &mut self.0;
        for at_end in [false, true] {
            let ((a, a_offset), (b, b_offset)) =
                (a.place(layouts[0], dtype, at_end), b.place(layouts[1], dtype, at_end));
            let a = DynTensorRef::strided(a, dtype, layouts[0], a_offset)?;
            let b = DynTensorRef::strided(b, dtype, layouts[1], b_offset)?;
            let (out, offset) = out.place(layouts[2], output, at_end);
            out.fill(0xaa);
            launch(&plan, op, a, b, DynTensorMut::strided(out, output, layouts[2], offset)?)?;
            for end in [&out[..output.size()], &out[out.len() - output.size()..]] {
                let verdict = checker.check_bits(a_bits, b_bits, output.unpack(end).sum());
                verdict.unwrap_or_else(|mismatch| panic!("{plan:?} on {device:?}: {mismatch}"));
            }
            if layouts[0] == layouts[2] && output == dtype {
                launch(&plan, op, InPlace, b, DynTensorMut::strided(out, output, layouts[2], offset)?)?;
            }
        }
        Ok(())
    }
}

fn launch(plan: &DynPlan, op: OpKind, a: impl DynOperand, b: DynTensorRef, out: DynTensorMut) -> Result<()> {
    match op.operands() {
        1 => plan.run_unary(a, out),
        _ if op.takes_weight() => plan.run_weighted(a, b, WEIGHT, out),
        _ => plan.run(a, b, out),
    }
}

/// Outside the inner loops, only the sizes of the elements matter.
fn each_element_size() -> impl Iterator<Item = (OpKind, DType)> {
    let ops: [OpKind; 3] = [BinaryKind::Add.into(), BinaryCmpKind::Eq.into(), OpKind::Cast(DType::F64)];
    ops.into_iter().flat_map(|op| [DType::U8, DType::F16, DType::F32, DType::I64].map(|dtype| (op, dtype)))
}

#[test]
fn every_inner_loop_stays_inside_at_every_short_length() -> Result<()> {
    let mut arena = Arena::new(4096);
    for device in common::cpus() {
        let ops = OpKind::all().filter(|op| op.is_elementwise());
        for (op, dtype) in ops.flat_map(|op| DType::ALL.map(|dtype| (op, dtype))) {
            let lengths = (1..=260 / dtype.size()).filter(|_| device.sku(op, dtype).is_ok());
            for [dense, .., single] in lengths.map(|len| families([1, len])) {
                for [a, b] in [[dense, dense], [dense, single], [single, dense]] {
                    arena.run(&device, op, dtype, [a, b, dense])?;
                }
            }
        }
    }
    Ok(())
}

#[test]
fn every_family_of_layouts_stays_inside() -> Result<()> {
    let mut arena = Arena::new(1 << 20);
    let shapes =
        [[1, 1], [2, 3], [301, 2], [3, 301], [43, 5], [7, 15], [16, 16], [17, 33], [64, 64], [131, 67]];
    for device in common::cpus() {
        for ((op, dtype), layouts) in
            each_element_size().flat_map(|sku| shapes.map(|shape| (sku, families(shape))))
        {
            for (operand, &out) in
                layouts.iter().flat_map(|&operand| layouts[..WRITABLE].iter().map(move |out| (operand, out)))
            {
                arena.run(&device, op, dtype, [operand, layouts[0], out])?;
                arena.run(&device, op, dtype, [out, operand, out])?;
            }
        }
    }
    Ok(())
}

#[test]
fn large_runs_on_several_threads_stay_inside() -> Result<()> {
    // Over 100 MB a run, so that stores bypass all but the largest caches.
    let (mut arena, layouts) = (Arena::new(54 << 20), families([4099, 1601]));
    for device in common::cpus() {
        for (op, dtype) in each_element_size().filter(|&(_, dtype)| dtype.size() == 8) {
            for [b, out] in [[0, 0], [1, 1], [2, 0], [3, 0], [6, 0], [7, 1]] {
                arena.run(&device, op, dtype, [0, b, out].map(|family| layouts[family]))?;
            }
        }
    }
    Ok(())
}
