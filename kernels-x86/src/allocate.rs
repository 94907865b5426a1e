//! Gives values registers as it writes their instructions, one straight run of them at a time.
//!
//! When none is free, the value that is read furthest ahead goes to its slot in memory, by Belady's rule. A branch puts
//! the registers back as it found them, so the path around it pays nothing.

use crate::{
    Rows,
    encode::*,
    vectors::{Access, Instruction, Scope, Value, Vectors},
};

pub const REGISTERS: usize = 16;
const REGISTER_BYTES: usize = 32;

// General registers. The function's arguments arrive in the first five.
pub const TENSORS: Register = 7;
const SLOTS: Register = 6;
pub const LEN: Register = 2;
const NUMBERS: Register = 1;
pub const COUNT: Register = 8;
/// The numbers have been read by the time that this is set.
pub const COLUMN: Register = 1;
pub const ROW: Register = 9;
pub const SPARE: Register = 0;
/// Each holds the address of one tensor's row.
pub const BASES: [Register; 8] = [10, 11, 3, 5, 12, 13, 14, 15];

/// A word of a tensor's [`Rows`].
pub fn field(tensor: usize, word: usize) -> Operand {
    Operand::Memory(TENSORS, None, tensor * size_of::<Rows>() + word * size_of::<usize>())
}

#[derive(Clone)]
struct State {
    holders: [Option<Value>; REGISTERS],
    /// Whether each value is in its slot.
    is_stored: Vec<bool>,
}

pub struct Allocator<'a> {
    vectors: &'a Vectors,
    readers: &'a [Vec<Value>],
    pub code: Assembler,
    /// Each value's place among the constants, or its slot once it has one.
    places: Vec<Option<usize>>,
    pub slots: usize,
    /// The tensors that have one of the [`BASES`].
    pub based: Vec<usize>,
    /// Values from outside the loops that keep a register, counted down from the last.
    pub pinned: Vec<Value>,
    /// How many registers have been used, from the first.
    pub used: usize,
    pub streams: bool,
    state: State,
    scope: Scope,
    /// The instruction that is being written.
    now: Value,
}

impl<'a> Allocator<'a> {
    /// The code starts with the constants.
    pub fn new(vectors: &'a Vectors, readers: &'a [Vec<Value>]) -> Self {
        let (mut code, mut places, mut based) =
            (Assembler::default(), vec![None; vectors.all.len()], Vec::new());
        for (value, &(instruction, _)) in vectors.all.iter().enumerate() {
            match instruction {
                Instruction::Constant(bits) => {
                    places[value] = Some(code.here());
                    code.bytes.extend([bits.to_le_bytes(); 8].as_flattened());
                }
                Instruction::Load(Access { tensor, .. })
                | Instruction::Store(Access { tensor, .. }, _)
                | Instruction::Repeated(tensor, _)
                    if !based.contains(&tensor) && based.len() < BASES.len() =>
                {
                    based.push(tensor);
                }
                _ => {}
            }
        }
        let state = State { holders: [None; REGISTERS], is_stored: Vec::new() };
        let (pinned, scope) = (Vec::new(), Scope::Run);
        Self {
            vectors,
            readers,
            code,
            places,
            slots: 0,
            based,
            pinned,
            used: 0,
            streams: false,
            state,
            scope,
            now: 0,
        }
    }

    /// Writes the instructions of one scope. It leaves their results in memory for the inner ones.
    pub fn write(&mut self, scope: Scope) {
        let (Vectors { all, .. }, mut branches) = (self.vectors, Vec::new());
        let is_stored = all.iter().map(|&(_, own)| own < scope).collect();
        (self.scope, self.state) = (scope, State { holders: [None; REGISTERS], is_stored });
        for (value, &(instruction, _)) in all.iter().enumerate().filter(|(_, (_, own))| *own == scope) {
            if (self.readers[value].is_empty() && !instruction.has_effect()) || self.folded(value).is_some() {
                continue;
            }
            self.now = value;
            match instruction {
                Instruction::If(mask) => {
                    let mask = self.register(mask);
                    self.code.vector(TESTPS, mask, 0, Operand::Register(mask));
                    branches.push((self.code.jump(Condition::Equal), self.state.clone()));
                }
                Instruction::End => {
                    branches.pop().into_iter().for_each(|(jump, state)| self.rejoin(jump, state))
                }
                _ => self.compute(instruction),
            }
            if self.readers[value].iter().any(|&reader| all[reader].1 > scope) {
                self.store(value);
            }
        }
        for (register, value) in
            self.pins().filter(|&(_, value)| all[value].1.max(Scope::Run) == scope).collect::<Vec<_>>()
        {
            let home = self.home(value);
            self.code.vector(LOAD_32, register, 0, home);
        }
    }

    fn compute(&mut self, instruction: Instruction) {
        let broadcast = |size: usize| [PBROADCASTB, PBROADCASTW, PBROADCASTD][size.ilog2() as usize];
        let (opcode, second, last) = match instruction {
            Instruction::Number(number, size) => {
                (broadcast(size), 0, Operand::Memory(NUMBERS, None, 8 * number))
            }
            Instruction::Repeated(tensor, size) => {
                (broadcast(size), 0, Operand::Memory(self.base(tensor), None, 0))
            }
            Instruction::Load(access @ Access { count: 1, size, .. }) => {
                (broadcast(size), 0, self.address(access))
            }
            Instruction::Load(access) => (load(access), 0, self.address(access)),
            Instruction::Unary(opcode, a) => (opcode, 0, self.operand(a)),
            Instruction::Variable(a) => (LOAD_32, 0, self.operand(a)),
            Instruction::Binary(opcode, a, b) => {
                let [a, b] = if opcode.commutes() && self.holder(a).is_none() { [b, a] } else { [a, b] };
                (opcode, self.register(a), self.operand(b))
            }
            Instruction::Select([mask, yes, no]) => {
                (BLENDVPS.with(self.register(mask) << 4), self.register(no), self.operand(yes))
            }
            Instruction::Shift(shift, count, a) => {
                let (a, result) = (self.register(a), self.result());
                return self.code.vector(
                    SHIFT_BY_IMMEDIATE.with(count),
                    shift as u8,
                    result,
                    Operand::Register(a),
                );
            }
            Instruction::ToHalves(a) => {
                let (a, result) = (self.register(a), self.result());
                return self.code.vector(CVTPS2PH.with(0), a, 0, Operand::Register(result));
            }
            Instruction::Fma(operands) => return self.fma(operands),
            Instruction::Merge(operands) => return self.merge(operands),
            Instruction::Store(access, a) => {
                let (a, address) = (self.register(a), self.address(access));
                return self.code.vector(store(access, self.streams), a, 0, address);
            }
            Instruction::Constant(_) | Instruction::If(_) | Instruction::End => return,
        };
        let result = self.result();
        self.code.vector(opcode, result, second, last);
    }

    /// The instruction overwrites one operand: one that nothing reads later, or else a copy.
    fn fma(&mut self, [a, b, c]: [Value; 3]) {
        let spent =
            |value: Value| self.own_holder(value).filter(|_| self.next_reader(value, self.now + 1).is_none());
        let (opcode, result, second, last) = match (spent(a), spent(b), spent(c)) {
            (Some(result), _, None) => (FMADD213PS, result, b, c),
            (_, Some(result), None) => (FMADD213PS, result, a, c),
            (.., result) => {
                let [a, b] = if self.holder(a).is_none() { [b, a] } else { [a, b] };
                self.register(a);
                let result = result.unwrap_or_else(|| {
                    let (addend, copy) = (self.operand(c), self.free_register(self.now));
                    self.code.vector(LOAD_32, copy, 0, addend);
                    copy
                });
                (FMADD231PS, result, a, b)
            }
        };
        let (second, last) = (self.register(second), self.operand(last));
        self.code.vector(opcode, result, second, last);
        self.state.holders[usize::from(result)] = Some(self.now);
    }

    fn merge(&mut self, [mask, value, variable]: [Value; 3]) {
        let (mask, result, value) = (self.register(mask), self.register(variable), self.operand(value));
        self.code.vector(BLENDVPS.with(mask << 4), result, result, value);
        if std::mem::take(&mut self.state.is_stored[variable]) {
            self.store(variable);
        }
    }

    /// Ends a branch. A value that has lost its register has been stored.
    fn rejoin(&mut self, jump: usize, before: State) {
        for (register, &value) in (0..).zip(&before.holders) {
            if let Some(value) = value.filter(|&value| self.next_reader(value, self.now).is_some())
                && self.state.holders[usize::from(register)] != Some(value)
            {
                let home = self.home(value);
                self.code.vector(LOAD_32, register, 0, home);
            }
        }
        self.code.aim(jump, self.code.here());
        self.state = before;
    }

    /// The first instruction of this scope that reads a value, from this one on.
    fn next_reader(&self, value: Value, from: Value) -> Option<Value> {
        let later = self.readers[value].iter().copied().take_while(|&reader| reader >= from);
        later.filter(|&reader| self.vectors.all[reader].1 == self.scope).last()
    }

    /// A load that its one reader can do itself. It must not be put off past a store.
    fn folded(&self, value: Value) -> Option<Access> {
        match (self.vectors.all[value].0, &self.readers[value][..]) {
            (Instruction::Load(access), &[reader])
                if access.count > 1 && !self.vectors.all[reader].0.has_effect() =>
            {
                Some(access)
            }
            _ => None,
        }
    }

    fn pins(&self) -> impl Iterator<Item = (Register, Value)> {
        (0..REGISTERS as Register).rev().zip(self.pinned.iter().copied())
    }

    fn own_holder(&self, value: Value) -> Option<Register> {
        self.state
            .holders
            .iter()
            .position(|&holder| holder == Some(value))
            .map(|register| register as Register)
    }

    fn holder(&self, value: Value) -> Option<Register> {
        let pin = self.pins().find(|&(_, pinned)| pinned == value && matches!(self.scope, Scope::Step(_)));
        pin.map(|(register, _)| register).or_else(|| self.own_holder(value))
    }

    /// It is asked for last, since it may use the spare general register.
    fn operand(&mut self, value: Value) -> Operand {
        match (self.holder(value), self.folded(value)) {
            (Some(register), _) => Operand::Register(register),
            (None, Some(access)) => self.address(access),
            (None, None) => self.home(value),
        }
    }

    fn register(&mut self, value: Value) -> Register {
        self.holder(value).unwrap_or_else(|| {
            let (register, from) = (self.free_register(self.now), self.operand(value));
            self.code.vector(self.folded(value).map_or(LOAD_32, load), register, 0, from);
            self.state.holders[usize::from(register)] = Some(value);
            register
        })
    }

    /// A register for the present instruction's result, which may be an operand's.
    fn result(&mut self) -> Register {
        let register = self.free_register(self.now + 1);
        self.state.holders[usize::from(register)] = Some(self.now);
        register
    }

    /// One whose value no instruction from this one on reads, or else the one that is read last.
    fn free_register(&mut self, from: Value) -> Register {
        let next =
            |register: &usize| self.state.holders[*register].and_then(|value| self.next_reader(value, from));
        let registers = 0..REGISTERS - self.pinned.len();
        let free = registers.clone().find(|register| next(register).is_none());
        let register = free.or_else(|| registers.max_by_key(next)).unwrap_or_default();
        if let Some(value) = self.state.holders[register].filter(|_| free.is_none()) {
            self.store(value);
        }
        (self.state.holders[register], self.used) = (None, self.used.max(register + 1));
        register as Register
    }

    fn store(&mut self, value: Value) {
        if let Some(register) = self.own_holder(value).filter(|_| !self.state.is_stored[value]) {
            let home = self.home(value);
            self.code.vector(STORE_32, register, 0, home);
            self.state.is_stored[value] = true;
        }
    }

    fn home(&mut self, value: Value) -> Operand {
        let place = *self.places[value].get_or_insert_with(|| {
            self.slots += 1;
            (self.slots - 1) * REGISTER_BYTES
        });
        if self.vectors.all[value].1 == Scope::Constant {
            Operand::Code(place)
        } else {
            Operand::Memory(SLOTS, None, place)
        }
    }

    /// The register that has the address of a tensor's row.
    fn base(&mut self, tensor: usize) -> Register {
        self.based.iter().position(|&known| known == tensor).map(|place| BASES[place]).unwrap_or_else(|| {
            self.code.general(MOV, SPARE, field(tensor, 1));
            self.code.general(IMUL, SPARE, Operand::Register(ROW));
            self.code.general(ADD, SPARE, field(tensor, 0));
            SPARE
        })
    }

    fn address(&mut self, Access { tensor, size, column, .. }: Access) -> Operand {
        Operand::Memory(self.base(tensor), Some((COLUMN, size)), column * size)
    }
}

fn load(access: Access) -> Opcode {
    [LOAD_8, LOAD_16, LOAD_32][access.size.ilog2() as usize]
}

fn store(access: Access, streams: bool) -> Opcode {
    let opcodes = match (access.count, streams) {
        (1, _) => [PEXTRB, PEXTRW, PEXTRD].map(|extract| extract.with(0)),
        (_, true) => [STORE_8, STREAM_16, STREAM_32],
        (_, false) => [STORE_8, STORE_16, STORE_32],
    };
    opcodes[access.size.ilog2() as usize]
}
