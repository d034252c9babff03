//! Just enough of an assembler for these tests. `nvdisasm -b SM53` reads each encoding as its comment says.

pub const RZ: u8 = 255;
pub const TID_X: u8 = 0x21;

/// An instruction, with the number of the one that it branches to.
#[derive(Clone, Copy)]
pub struct Op(u64, Option<usize>);

impl Op {
    /// The top 16 bits, a destination and a first source, with no guard.
    pub fn new(opcode: u16, destination: u8, source: u8) -> Self {
        Self(u64::from(opcode) << 48 | 7 << 16 | u64::from(source) << 8 | u64::from(destination), None)
    }

    pub fn with(self, position: u32, value: impl Into<u64>) -> Self {
        Self(self.0 | value.into() << position, self.1)
    }

    /// `@P0`, or `@!P0`.
    pub fn when(self, is_set: bool) -> Self {
        Self(self.0 & !(15 << 16) | u64::from(!is_set) << 19, self.1)
    }

    fn constant(self, bank: u8, offset: u32) -> Self {
        self.with(34, bank).with(20, offset / 4)
    }
}

pub const BRA: u16 = 0xe240;
pub const SSY: u16 = 0xe290;
pub const CAL: u16 = 0xe260;
pub const SYNC: u16 = 0xf0f8;
pub const RET: u16 = 0xe320;
pub const EXIT: u16 = 0xe300;
pub const ALWAYS: u8 = 15;

/// `BRA`, `SSY` or `CAL` to an instruction's number.
pub fn to(opcode: u16, number: usize) -> Op {
    Op(Op::new(opcode, if opcode == BRA { ALWAYS } else { 0 }, 0).0, Some(number))
}

/// `BRA CC.test`
pub fn branch_on_flags(test: u8, number: usize) -> Op {
    Op(Op::new(BRA, test, 0).0, Some(number))
}

/// `SYNC`, `RET` or `EXIT`.
pub fn pop(opcode: u16) -> Op {
    Op::new(opcode, ALWAYS, 0)
}

/// `MOV32I`
pub fn set(destination: u8, value: u32) -> Op {
    Op::new(0x0100, destination, 0xf0).with(20, value)
}

/// `MOV` from bank 0.
pub fn parameter(destination: u8, offset: u32) -> Op {
    Op::new(0x4c98, destination, 0).with(39, 15u8).constant(0, offset)
}

/// `S2R`
pub fn system(destination: u8, register: u8) -> Op {
    Op::new(0xf0c8, destination, 0).with(20, register)
}

/// `IADD32I`
pub fn add(destination: u8, source: u8, value: i32) -> Op {
    Op::new(0x1c00, destination, source).with(20, value as u32)
}

/// `SHL`
pub fn shift(destination: u8, source: u8, count: u8) -> Op {
    Op::new(0x3848, destination, source).with(20, count)
}

/// `ISETP.LT.U32.AND P0, PT, source, limit, PT`
pub fn below(source: u8, limit: u16) -> Op {
    Op::new(0x3662, 7, source).with(20, limit).with(39, 7u8)
}

/// `ISCADD.CC` and `IADD.X`: the pointer at `offset` of bank 0, plus `index << scale`.
pub fn element(destination: u8, offset: u32, index: u8, scale: u8) -> [Op; 2] {
    [
        Op::new(0x4c18, destination, index).with(47, true).with(39, scale).constant(0, offset),
        Op::new(0x4c10, destination + 1, RZ).with(43, true).constant(0, offset + 4),
    ]
}

/// The `Size` field for a number of bytes.
pub fn size(bytes: u8) -> u8 {
    [0, 2, 4, 5, 6][bytes.ilog2() as usize]
}

/// `LDG.E`
pub fn load(destination: u8, address: u8, bytes: u8) -> Op {
    Op::new(0xeed0, destination, address).with(45, true).with(48, size(bytes))
}

/// `STG.E`
pub fn store(address: u8, data: u8, bytes: u8) -> Op {
    Op::new(0xeed8, data, address).with(45, true).with(48, size(bytes))
}

/// `LDC`
pub fn load_constant(destination: u8, bank: u8, index: u8, offset: u16) -> Op {
    Op::new(0xef94, destination, index).with(36, bank).with(20, offset)
}

/// The byte offset of an instruction.
pub fn offset(number: usize) -> u32 {
    8 * (number + number / 3 + 1) as u32
}

/// The code, with scheduling words and the branch to itself that ends it.
pub fn assemble(ops: &[Op]) -> Vec<u64> {
    let ops = ops.iter().copied().chain([to(BRA, ops.len())]);
    let word = |(number, Op(word, target)): (usize, Op)| {
        let distance = target.map_or(0, |target| offset(target).wrapping_sub(offset(number) + 8) & 0xff_ffff);
        word | u64::from(distance) << 20
    };
    let words: Vec<_> = ops.enumerate().map(word).collect();
    words.chunks(3).flat_map(|three| [&[0], three].concat()).collect()
}
