//! The loops over rows and columns, as a System V function.

use std::cmp::Reverse;

use crate::{
    MOST_SLOTS,
    allocate::{Allocator, BASES, COLUMN, COUNT, LEN, REGISTERS, ROW, SPARE, field},
    encode::*,
    vectors::{STEPS, Scope, Value, Vectors},
};

/// One instruction may need three operands and a result.
const FEWEST_REGISTERS: usize = 5;
/// The first two bases are the caller's to save.
const SAVED: &[Register] = BASES.split_at(2).1;

/// The code, and where its two functions start. The second's stores bypass the cache.
pub fn assemble(vectors: &Vectors) -> Option<(Vec<u8>, [usize; 2])> {
    let readers = vectors.readers();
    let mut allocator = Allocator::new(vectors, &readers);
    allocator.pinned = worth_pinning(vectors, &readers);
    let entries = [false, true].map(|streams| {
        allocator.streams = streams;
        function(&mut allocator)
    });
    (allocator.slots <= MOST_SLOTS).then_some((allocator.code.bytes, entries))
}

/// The values from outside that the main loop reads most, for as many registers as a trial leaves free.
fn worth_pinning(vectors: &Vectors, readers: &[Vec<Value>]) -> Vec<Value> {
    let mut trial = Allocator::new(vectors, readers);
    trial.write(Scope::Step(0));
    let readings = |value: Value| {
        readers[value].iter().filter(|&&reader| vectors.all[reader].1 == Scope::Step(0)).count()
    };
    let mut values: Vec<_> = (0..readers.len())
        .filter(|&value| vectors.all[value].1 <= Scope::Row && readings(value) > 0)
        .collect();
    values.sort_by_cached_key(|&value| Reverse(readings(value)));
    values.truncate(REGISTERS - trial.used.max(FEWEST_REGISTERS));
    values
}

fn function(allocator: &mut Allocator<'_>) -> usize {
    let (start, bases) = (allocator.code.here(), BASES.into_iter().zip(allocator.based.clone()));
    let saved = &SAVED[..allocator.based.len().saturating_sub(BASES.len() - SAVED.len())];
    allocator.code.enter();
    saved.iter().for_each(|&register| allocator.code.push(register));
    allocator.write(Scope::Run);
    allocator.code.general(XOR, ROW, Operand::Register(ROW));
    bases.clone().for_each(|(base, tensor)| allocator.code.general(MOV, base, field(tensor, 0)));

    let next_row = allocator.code.here();
    allocator.write(Scope::Row);
    allocator.code.general(XOR, COLUMN, Operand::Register(COLUMN));
    along_row(allocator, 0);
    allocator.code.general(CMP, COLUMN, Operand::Register(LEN));
    let has_no_tail = allocator.code.jump(Condition::Equal);
    (1..STEPS.len()).for_each(|step| along_row(allocator, step));

    let code = &mut allocator.code;
    code.aim(has_no_tail, code.here());
    bases.for_each(|(base, tensor)| code.general(ADD, base, field(tensor, 1)));
    code.general(LEA, ROW, Operand::Memory(ROW, None, 1));
    code.general(CMP, ROW, Operand::Register(COUNT));
    let again = code.jump(Condition::Below);
    code.aim(again, next_row);
    saved.iter().rev().for_each(|&register| code.pop(register));
    code.leave();
    start
}

/// Takes steps of one size while the row has room for them.
fn along_row(allocator: &mut Allocator<'_>, step: usize) {
    let stepped = Operand::Memory(COLUMN, None, STEPS[step].0 * STEPS[step].1);
    let test = |code: &mut Assembler, condition| {
        code.general(LEA, SPARE, stepped);
        code.general(CMP, SPARE, Operand::Register(LEN));
        code.jump(condition)
    };
    let has_no_room = test(&mut allocator.code, Condition::Above);
    allocator.write(Scope::Step(step));
    let code = &mut allocator.code;
    code.general(LEA, COLUMN, stepped);
    let again = test(code, Condition::BelowOrEqual);
    code.aim(again, has_no_room);
    code.aim(has_no_room, code.here());
}
