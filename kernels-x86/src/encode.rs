//! The bytes of the few x86-64 instructions that loops need, as volume 2 of Intel's manual gives them.

/// A vector register or a general one, by its number.
pub type Register = u8;

/// What an instruction's ModRM byte names.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Register),
    /// A base, any index with the size of what it counts, and bytes to add.
    Memory(Register, Option<(Register, usize)>, usize),
    /// This many bytes into the code.
    Code(usize),
}

/// A VEX instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    /// The `pp` field: 1 for 66, and 2 for F3.
    prefix: u8,
    /// 1 for 0F, 2 for 0F38, and 3 for 0F3A.
    map: u8,
    byte: u8,
    /// The `W` and `L` bits, in their places.
    widths: u8,
    pub immediate: Option<u8>,
}

const XMM: u8 = 0;
const YMM: u8 = 4;
const YMM_W1: u8 = 0x84;

macro_rules! opcodes {
    ($($name:ident: $widths:ident $prefix:literal $map:literal $byte:literal,)*) => {$(
        pub const $name: Opcode = Opcode { prefix: $prefix, map: $map, byte: $byte, widths: $widths, immediate: None };
    )*};
}

// Each is named as in the manual, without its `v`.
opcodes! {
    ADDPS: YMM 0 1 0x58, SUBPS: YMM 0 1 0x5c, MULPS: YMM 0 1 0x59, DIVPS: YMM 0 1 0x5e, SQRTPS: YMM 0 1 0x51,
    MINPS: YMM 0 1 0x5d, MAXPS: YMM 0 1 0x5f, ROUNDPS: YMM 1 3 0x08, CMPPS: YMM 0 1 0xc2,
    FMADD213PS: YMM 1 2 0xa8, FMADD231PS: YMM 1 2 0xb8,
    ANDPS: YMM 0 1 0x54, ORPS: YMM 0 1 0x56, XORPS: YMM 0 1 0x57, BLENDVPS: YMM 1 3 0x4a, TESTPS: YMM 1 2 0x0e,
    PADDD: YMM 1 1 0xfe, PSUBD: YMM 1 1 0xfa, PMULLD: YMM 1 2 0x40, PABSD: YMM 1 2 0x1e,
    PMINSD: YMM 1 2 0x39, PMAXSD: YMM 1 2 0x3d, PMINUD: YMM 1 2 0x3b, PMAXUD: YMM 1 2 0x3f,
    PCMPEQD: YMM 1 1 0x76, PCMPGTD: YMM 1 1 0x66,
    PSLLVD: YMM 1 2 0x47, PSRLVD: YMM 1 2 0x45, PSRAVD: YMM 1 2 0x46, SHIFT_BY_IMMEDIATE: YMM 1 1 0x72,
    CVTDQ2PS: YMM 0 1 0x5b, CVTTPS2DQ: YMM 2 1 0x5b, CVTPH2PS: YMM 1 2 0x13, CVTPS2PH: YMM 1 3 0x1d,
    PMOVSXBD: YMM 1 2 0x21, PMOVZXBD: YMM 1 2 0x31, PMOVSXWD: YMM 1 2 0x23, PMOVZXWD: YMM 1 2 0x33,
    PACKUSDW: YMM 1 2 0x2b, PACKUSWB: YMM 1 1 0x67, PERMQ: YMM_W1 1 3 0x00,
    PBROADCASTB: YMM 1 2 0x78, PBROADCASTW: YMM 1 2 0x79, PBROADCASTD: YMM 1 2 0x58,
    LOAD_8: XMM 2 1 0x7e, LOAD_16: XMM 0 1 0x10, LOAD_32: YMM 0 1 0x10,
    STORE_8: XMM 1 1 0xd6, STORE_16: XMM 0 1 0x11, STORE_32: YMM 0 1 0x11,
    STREAM_16: XMM 0 1 0x2b, STREAM_32: YMM 0 1 0x2b,
    PEXTRB: XMM 1 3 0x14, PEXTRW: XMM 1 3 0x15, PEXTRD: XMM 1 3 0x16,
}

impl Opcode {
    pub const fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    /// Whether its two sources may change places.
    pub fn commutes(self) -> bool {
        [ADDPS, MULPS, ANDPS, ORPS, XORPS, PADDD, PMULLD, PMINSD, PMAXSD, PMINUD, PMAXUD, PCMPEQD]
            .contains(&self)
    }
}

// Instructions on a general register and an operand.
pub const MOV: &[u8] = &[0x8b];
pub const ADD: &[u8] = &[0x03];
pub const IMUL: &[u8] = &[0x0f, 0xaf];
pub const LEA: &[u8] = &[0x8d];
pub const CMP: &[u8] = &[0x3b];
pub const XOR: &[u8] = &[0x33];

/// When a jump is taken, after an unsigned comparison.
#[derive(Clone, Copy)]
pub enum Condition {
    Below = 2,
    Equal = 4,
    BelowOrEqual = 6,
    Above = 7,
}

#[derive(Default)]
pub struct Assembler {
    pub bytes: Vec<u8>,
}

impl Assembler {
    /// `first` is the ModRM byte's register, and `second` the prefix's, which is 0 if the instruction has none.
    pub fn vector(&mut self, opcode: Opcode, first: Register, second: Register, last: Operand) {
        let extensions = (!extensions(first, last) & 7) << 5;
        let third = opcode.widths | (!second & 15) << 3 | opcode.prefix;
        self.bytes.extend([0xc4, extensions | opcode.map, third, opcode.byte]);
        self.operands(first, last, opcode.immediate);
    }

    /// On 64 bits.
    pub fn general(&mut self, opcode: &[u8], first: Register, last: Operand) {
        self.bytes.push(0x48 | extensions(first, last));
        self.bytes.extend(opcode);
        self.operands(first, last, None);
    }

    pub fn push(&mut self, register: Register) {
        self.bytes.extend([0x40 | register >> 3, 0x50 | register & 7]);
    }

    pub fn pop(&mut self, register: Register) {
        self.bytes.extend([0x40 | register >> 3, 0x58 | register & 7]);
    }

    /// `endbr64`, which a system that tracks indirect calls wants.
    pub fn enter(&mut self) {
        self.bytes.extend([0xf3, 0x0f, 0x1e, 0xfa]);
    }

    /// `vzeroupper` and `ret`.
    pub fn leave(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77, 0xc3]);
    }

    /// Gives the jump's end, for [`aim`](Self::aim).
    pub fn jump(&mut self, condition: Condition) -> usize {
        self.bytes.extend([0x0f, 0x80 | condition as u8, 0, 0, 0, 0]);
        self.here()
    }

    pub fn aim(&mut self, jump: usize, target: usize) {
        self.bytes[jump - 4..jump].copy_from_slice(&(target.wrapping_sub(jump) as u32).to_le_bytes());
    }

    pub fn here(&self) -> usize {
        self.bytes.len()
    }

    fn operands(&mut self, first: Register, last: Operand, immediate: Option<u8>) {
        let field = (first & 7) << 3;
        match last {
            Operand::Register(register) => self.bytes.push(0xc0 | field | register & 7),
            Operand::Memory(base, index, bytes) => {
                let (index, size) = index.unwrap_or((NO_INDEX, 1));
                let (mode, length) = if bytes < 128 { (0x40, 1) } else { (0x80, 4) };
                self.bytes
                    .extend([mode | field | 4, (size.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7]);
                self.bytes.extend(&bytes.to_le_bytes()[..length]);
            }
            Operand::Code(offset) => {
                let end = self.here() + 5 + usize::from(immediate.is_some());
                self.bytes.push(field | 5);
                self.bytes.extend((offset.wrapping_sub(end) as u32).to_le_bytes());
            }
        }
        self.bytes.extend(immediate);
    }
}

const NO_INDEX: Register = 4;

/// The `R`, `X` and `B` bits.
fn extensions(first: Register, last: Operand) -> u8 {
    let (base, index) = match last {
        Operand::Register(register) => (register, 0),
        Operand::Memory(base, index, _) => (base, index.map_or(0, |(register, _)| register)),
        Operand::Code(_) => (0, 0),
    };
    (first >> 3) << 2 | (index >> 3) << 1 | base >> 3
}
