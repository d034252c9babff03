//! A compute shader in assembly text, with its memory and a description of its results.
//!
//! Every case starts alike. s[0:3], s[4:7] and s[8:11] are V#s of the inputs, the outputs and the subject, which is
//! memory for the case's own use. s12 is the workgroup and v0 the thread in it. v1 is the thread in the dispatch, and
//! v2 and v3 are 4 and 8 times that. `input` and `output` overwrite s13.

use gcn_interpreter::{Dispatch, Memory};

use crate::pro::with_pro_words;

const CODE: u64 = 0x12_0001_0000;
const INPUTS: u64 = 0x23_0010_0000;
const OUTPUTS: u64 = 0x34_0100_0000;
pub const SUBJECT: u64 = 0x45_8000_0000;

/// The last word of a V# of plain dwords.
pub const RAW: u32 = 0x27fac;

/// The bits of `COMPUTE_PGM_RSRC1` that rule floats.
#[derive(Clone, Copy, PartialEq)]
pub struct Mode(u32);

impl Mode {
    const DX10_CLAMP: u32 = 1 << 21;
    /// As compilers set it: only doubles have denormals.
    pub const USUAL: Self = Self(0xc0 << 12 | Self::DX10_CLAMP);
    pub const FLUSH: Self = Self(Self::DX10_CLAMP);
    pub const DENORMALS: Self = Self(0xf0 << 12 | Self::DX10_CLAMP);
    pub const IEEE: Self = Self(Self::USUAL.0 | 1 << 23);
    pub const NO_DX10_CLAMP: Self = Self(0xc0 << 12);

    /// `direction` is 1 for up, 2 for down, and 3 for toward zero.
    pub fn rounding_singles(self, direction: u32) -> Self {
        Self(self.0 | direction << 12)
    }

    /// The same for doubles and halves.
    pub fn rounding_doubles(self, direction: u32) -> Self {
        Self(self.0 | direction << 14)
    }
}

/// How a result is compared. Any NaN stands for any other. Without a tolerance even the sign of zero counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Bits,
    Halves,
    Float { abs: f64, rel: f64 },
    Double { rel: f64 },
}

impl Check {
    pub const FLOAT: Self = Self::Float { abs: 0.0, rel: 0.0 };
    pub const DOUBLE: Self = Self::Double { rel: 0.0 };

    pub fn dwords(self) -> u32 {
        if matches!(self, Self::Double { .. }) { 2 } else { 1 }
    }
}

/// A stretch of memory that is compared afterwards: most often one result of each thread.
#[derive(Clone)]
pub struct Row {
    pub label: String,
    pub address: u64,
    pub length: usize,
    pub check: Check,
    /// For messages, each operand's value in each thread.
    pub operands: Vec<Vec<u64>>,
    /// What the interpreter must give, if the test knows.
    pub known: Option<Vec<u32>>,
}

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub rows: Vec<Row>,
    text: String,
    inputs: Vec<u32>,
    output_bytes: u32,
    subject: [u32; 4],
    regions: Memory,
    dispatch: Dispatch,
}

/// The name of `count` registers.
pub fn registers(file: char, first: u32, count: u32) -> String {
    if count == 1 { format!("{file}{first}") } else { format!("{file}[{first}:{}]", first + count - 1) }
}

pub fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn raw_descriptor(address: u64, bytes: usize) -> [u32; 4] {
    [address as u32, (address >> 32) as u32, bytes as u32, RAW]
}

impl Case {
    /// One workgroup of one wave.
    pub fn new(name: &str) -> Self {
        let dispatch = Dispatch {
            address: CODE,
            user_data: Vec::new(),
            rsrc1: 0,
            rsrc2: 12 << 1 | 1 << 7,
            tmpring_size: 0,
            threads: [64, 1, 1],
            groups: [1; 3],
        };
        let case = Self {
            name: name.into(),
            rows: Vec::new(),
            text: String::new(),
            inputs: Vec::new(),
            output_bytes: 0,
            subject: [0; 4],
            regions: Memory::default(),
            dispatch,
        };
        case.mode(Mode::USUAL)
    }

    pub fn renamed(&self, suffix: &str) -> Self {
        Self { name: format!("{}-{suffix}", self.name), ..self.clone() }
    }

    /// Must come before any input or output.
    pub fn sized(mut self, threads: u32, groups: u32) -> Self {
        (self.dispatch.threads[0], self.dispatch.groups[0]) = (threads, groups);
        self
    }

    pub fn mode(mut self, mode: Mode) -> Self {
        // 128 VGPRs and 104 SGPRs.
        self.dispatch.rsrc1 = mode.0 | 12 << 6 | 31;
        self
    }

    pub fn lds(mut self, bytes: u32) -> Self {
        self.dispatch.rsrc2 |= (bytes / 512) << 15;
        self
    }

    /// Makes the subject a scratch ring. A wave's offset into it starts in s13.
    pub fn scratch(mut self, bytes_a_wave: u32) -> Self {
        let waves = self.threads().div_ceil(64);
        self.dispatch.rsrc2 |= 1;
        self.dispatch.tmpring_size = (bytes_a_wave / 1024) << 12 | waves;
        self.regions.map(SUBJECT, vec![0; (waves * bytes_a_wave) as usize]);
        self.subject = [SUBJECT as u32, (SUBJECT >> 32) as u32 | 1 << 31, waves * bytes_a_wave, 0xea4fac];
        self
    }

    pub fn group_size(&self) -> u32 {
        self.dispatch.threads[0]
    }

    fn threads(&self) -> u32 {
        self.group_size() * self.dispatch.groups[0]
    }

    /// Appends instructions, which `;` or new lines separate.
    pub fn code(&mut self, text: &str) {
        self.text += &(text.replace(';', "\n") + "\n");
    }

    /// Adds memory, which is compared afterwards.
    pub fn map(&mut self, address: u64, bytes: Vec<u8>) {
        self.row(&format!("the memory at {address:#x}"), address, bytes.len(), Check::Bits);
        self.regions.map(address, bytes);
    }

    pub fn subject(&mut self, contents: Vec<u32>) {
        self.subject = raw_descriptor(SUBJECT, 4 * contents.len());
        self.map(SUBJECT, words(&contents));
    }

    /// Loads each thread's `value` into a VGPR, or into an SGPR if a workgroup has one thread.
    pub fn input(&mut self, register: &str, value: impl FnMut(u32) -> u32) {
        let offset = 4 * self.inputs.len();
        self.inputs.extend((0..self.threads()).map(value));
        self.code(&if register.starts_with('v') {
            format!("s_mov_b32 s13, {offset}; buffer_load_dword {register}, v2, s[0:3], s13 offen; s_waitcnt 0")
        } else {
            format!("s_lshl_b32 s13, s12, 2; s_add_u32 s13, s13, {offset}; s_buffer_load_dword {register}, s[0:3], s13")
        });
    }

    /// Stores a VGPR, or a pair for a double, as a result.
    pub fn output(&mut self, label: &str, first: u32, check: Check) -> &mut Row {
        let (offset, dwords) = (self.output_bytes, check.dwords());
        let (suffix, data) = (if dwords == 2 { "x2" } else { "" }, registers('v', first, dwords));
        self.code(&format!("s_waitcnt 0; s_mov_b32 s13, {offset}"));
        self.code(&format!("buffer_store_dword{suffix} {data}, v{}, s[4:7], s13 offen", 1 + dwords));
        let length = 4 * dwords * self.threads();
        self.output_bytes += length;
        self.row(label, OUTPUTS + u64::from(offset), length as usize, check)
    }

    /// Stores a VGPR whose value in each thread is known.
    pub fn expect(&mut self, label: &str, register: u32, value: impl Fn(u32) -> u32) {
        self.output(label, register, Check::Bits).known = Some((0..self.threads()).map(value).collect());
    }

    fn row(&mut self, label: &str, address: u64, length: usize, check: Check) -> &mut Row {
        self.rows.push(Row { label: label.into(), address, length, check, operands: Vec::new(), known: None });
        self.rows.last_mut().unwrap()
    }

    pub fn source(&self) -> String {
        let start =
            format!("v_mov_b32 v1, s12\nv_mul_u32_u24 v1, {}, v1\nv_add_i32 v1, vcc, v0, v1", self.group_size());
        with_pro_words(&format!("{start}\nv_lshlrev_b32 v2, 2, v1\nv_lshlrev_b32 v3, 3, v1\n{}s_endpgm\n", self.text))
    }

    /// The hardware state and the memory before the dispatch, given the assembled [`source`](Self::source).
    pub fn launch(&self, code: Vec<u8>) -> (Dispatch, Memory) {
        let mut memory = self.regions.clone();
        memory.map(CODE, code);
        // A result that is never written must not pass for a zero.
        let buffers = [(INPUTS, words(&self.inputs)), (OUTPUTS, vec![0xcd; self.output_bytes as usize])];
        let mut user_data = Vec::new();
        for (address, bytes) in buffers {
            user_data.extend(raw_descriptor(address, bytes.len()));
            if !bytes.is_empty() {
                memory.map(address, bytes);
            }
        }
        user_data.extend(self.subject);
        (Dispatch { user_data, ..self.dispatch.clone() }, memory)
    }
}
