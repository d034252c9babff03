//! Writes LLVM's bitstream, and a DXIL container around it.

const ABBREVIATION_WIDTH: u32 = 4;

/// Its records have no abbreviations, unless the caller writes those bit by bit.
pub struct Writer {
    words: Vec<u32>,
    bits: usize,
    /// For each open block, the word that will hold its length.
    open: Vec<usize>,
}

impl Writer {
    pub fn new() -> Self {
        Self { words: vec![u32::from_le_bytes(*b"BC\xc0\xde")], bits: 32, open: Vec::new() }
    }

    /// Writes at most 32 bits.
    pub fn fixed(&mut self, value: u64, width: u32) -> &mut Self {
        let (word, shifted) = (self.bits / 32, (value & ((1 << width) - 1)) << (self.bits % 32));
        self.words.resize(word + 2, 0);
        self.words[word] |= shifted as u32;
        self.words[word + 1] = (shifted >> 32) as u32;
        self.bits += width as usize;
        self
    }

    pub fn variable(&mut self, value: u64, width: u32) -> &mut Self {
        let rest = value >> (width - 1);
        self.fixed(value, width - 1).fixed((rest != 0).into(), 1);
        if rest != 0 { self.variable(rest, width) } else { self }
    }

    /// Says what comes next: the end of a block (0), a block (1), an abbreviation (2), or a record.
    pub fn entry(&mut self, kind: u64) -> &mut Self {
        self.fixed(kind, if self.open.is_empty() { 2 } else { ABBREVIATION_WIDTH })
    }

    pub fn record(&mut self, code: u64, fields: &[u64]) {
        self.entry(3).variable(code, 6).variable(fields.len() as u64, 6);
        fields.iter().for_each(|&field| _ = self.variable(field, 6));
    }

    pub fn enter(&mut self, block: u64) {
        self.entry(1).variable(block, 8).variable(ABBREVIATION_WIDTH.into(), 4);
        self.bits = self.bits.next_multiple_of(32);
        self.open.push(self.bits / 32);
        self.fixed(0, 32);
    }

    pub fn leave(&mut self) {
        self.entry(0);
        self.bits = self.bits.next_multiple_of(32);
        if let Some(length) = self.open.pop() {
            self.words[length] = (self.bits / 32 - length - 1) as u32;
        }
    }

    /// Closes the open blocks. `version` has the stage in its high half, and the shader model in its low byte.
    pub fn into_container(mut self, version: u32, other_parts: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
        (0..self.open.len()).for_each(|_| self.leave());
        let length = self.words.len() as u32;
        let program =
            [&[version, 6 + length, u32::from_le_bytes(*b"DXIL"), 0x100, 16, 4 * length], &self.words[..]].concat();
        let parts = [other_parts, &[(b"DXIL", bytemuck::cast_slice(&program))]].concat();

        let (mut offsets, mut body) = (Vec::new(), Vec::new());
        let start = 32 + 4 * parts.len();
        for (tag, bytes) in &parts {
            offsets.push((start + body.len()) as u32);
            body.extend([&tag[..], &(bytes.len() as u32).to_le_bytes(), bytes].concat());
        }
        let header = [u32::from_le_bytes(*b"DXBC"), 0, 0, 0, 0, 1, (start + body.len()) as u32, parts.len() as u32];
        header.into_iter().chain(offsets).flat_map(u32::to_le_bytes).chain(body).collect()
    }
}
