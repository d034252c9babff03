//! Finds a routine's instructions in guest memory, and splits them into blocks.
//!
//! Nothing says how long the code is, so we follow every direct branch from the entry. Where the
//! code computes its target, the tracker takes over.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::gcn::GuestMemory;
use crate::gcn::body::MAX_INSTRUCTIONS;
use crate::gcn::draw::{address_of, read_words};
use crate::gcn::isa::{Family, Instruction, Opcode, Operands, When, decode};

/// Code that direct branches connect. Offsets count dwords from its entry.
pub(super) struct Routine {
    pub address: u64,
    pub instructions: Vec<Instruction>,
    pub words: Vec<u32>,
    /// In the order of their addresses.
    pub blocks: Vec<CodeBlock>,
    pub has_images: bool,
    pub reads_lanes: bool,
}

#[derive(Clone)]
pub(super) struct CodeBlock {
    pub offset: i64,
    pub instructions: Range<usize>,
    /// Its place in [`Routine::words`], with those of an instruction that could not be decoded.
    pub words: Range<usize>,
    pub flow: Flow,
}

impl CodeBlock {
    pub fn end(&self) -> i64 {
        self.offset + self.words.len() as i64
    }
}

/// Where control goes after a block.
#[derive(Clone, Copy)]
pub(super) enum Flow {
    Jump(i64),
    /// There, or to the next instruction.
    Branch(i64),
    /// To an address in registers.
    Computed,
    /// As `Computed`, and perhaps back to the next instruction.
    Call,
    /// Nowhere: the program ends, or has an instruction that translation will refuse.
    End,
    /// Into memory that is not mapped.
    Unmapped,
}

impl Routine {
    /// `budget` is how many more instructions the shader may have.
    pub fn read(address: u64, memory: &dyn GuestMemory, budget: usize) -> Result<Self> {
        let (instructions, words) = (Vec::with_capacity(256), Vec::with_capacity(512));
        let mut routine = Self {
            address,
            instructions,
            words,
            blocks: Vec::with_capacity(16),
            has_images: false,
            reads_lanes: false,
        };
        let mut reader = Reader::new(address, memory);
        let mut targets = vec![0];
        let mut followed = 0;
        while let Some(&target) = targets.get(followed) {
            followed += 1;
            if reader.visit(target) {
                let block = routine.follow(target, &mut reader, budget)?;
                match block.flow {
                    Flow::Jump(target) => targets.push(target),
                    Flow::Branch(target) => targets.extend([block.end(), target]),
                    Flow::Call => targets.push(block.end()),
                    Flow::Computed | Flow::End | Flow::Unmapped => {}
                }
                routine.blocks.push(block);
            }
        }
        targets.sort_unstable();
        routine.split(&targets);
        Ok(routine)
    }

    /// The block that starts at `offset`, which must be 0 or one that a [`Flow`] leads to.
    pub fn block_at(&self, offset: i64) -> usize {
        self.blocks.partition_point(|block| block.offset < offset)
    }

    /// Decodes from `offset` until control leaves, or reaches code that is already decoded.
    fn follow(&mut self, offset: i64, reader: &mut Reader<'_>, budget: usize) -> Result<CodeBlock> {
        let (first_instruction, first_word) = (self.instructions.len(), self.words.len());
        let mut next = offset;
        let flow = loop {
            let (window, available) = reader.window(next);
            let Ok(instruction) = decode(&window[..available]) else {
                self.words.extend(&window[..available]);
                break if available == 0 { Flow::Unmapped } else { Flow::End };
            };
            if self.instructions.len() >= budget {
                return Err(Error::too_large("instructions", MAX_INSTRUCTIONS));
            }
            self.has_images |= matches!(instruction.operands, Operands::Image(_));
            self.reads_lanes |= matches!(instruction.opcode, Opcode::VReadfirstlaneB32 | Opcode::VReadlaneB32);
            self.instructions.push(instruction);
            self.words.push(window[0]);
            if instruction.words().len() == 2 {
                self.words.push(window[1]);
            }
            next += instruction.words().len() as i64;
            if let Some(flow) = flow_after(&instruction, next) {
                break flow;
            }
            if !reader.visit(next) {
                break Flow::Jump(next);
            }
        };
        let (instructions, words) = (first_instruction..self.instructions.len(), first_word..self.words.len());
        Ok(CodeBlock { offset, instructions, words, flow })
    }

    /// Starts a block at each of the sorted `targets`.
    fn split(&mut self, targets: &[i64]) {
        for index in 0..self.blocks.len() {
            let mut rest = self.blocks[index].clone();
            let inside = &targets[targets.partition_point(|&target| target <= rest.offset)..];
            let (mut offset, mut instruction) = (rest.offset, rest.instructions.start);
            // The word that is not mapped may be a target too.
            let end = rest.end() + i64::from(matches!(rest.flow, Flow::Unmapped));
            for &target in inside.iter().take_while(|&&target| target < end) {
                while offset < target && instruction < rest.instructions.end {
                    offset += self.instructions[instruction].words().len() as i64;
                    instruction += 1;
                }
                // A target in the middle of an instruction was decoded by itself.
                if offset == target && offset != rest.offset {
                    let word = rest.words.start + (offset - rest.offset) as usize;
                    let (instructions, words) = (rest.instructions.start..instruction, rest.words.start..word);
                    self.blocks.push(CodeBlock { offset: rest.offset, instructions, words, flow: Flow::Jump(offset) });
                    (rest.offset, rest.instructions.start, rest.words.start) = (offset, instruction, word);
                }
            }
            self.blocks[index] = rest;
        }
        self.blocks.sort_unstable_by_key(|block| block.offset);
    }
}

/// How `instruction` ends a block, if it does. `next` is the offset that follows it.
fn flow_after(instruction: &Instruction, next: i64) -> Option<Flow> {
    match (instruction.opcode.family(), &instruction.operands) {
        (Family::Refused(_), _) => Some(Flow::End),
        (Family::Branch(when), Operands::Salu(salu)) => {
            let target = next + i64::from(salu.simm16);
            match when {
                _ if target == next => None,
                When::Debugging => None,
                When::Always => Some(Flow::Jump(target)),
                _ => Some(Flow::Branch(target)),
            }
        }
        _ => match instruction.opcode {
            Opcode::SEndpgm => Some(Flow::End),
            Opcode::SSetpcB64 => Some(Flow::Computed),
            Opcode::SSwappcB64 => Some(Flow::Call),
            _ => None,
        },
    }
}

const CHUNK_WORDS: usize = 64;

/// Aligned words of guest memory, with one bit for each in the masks.
struct Chunk {
    words: [u32; CHUNK_WORDS],
    loaded: u64,
    visited: u64,
}

/// Reads code a chunk at a time, and a word at a time where a region ends inside a chunk.
struct Reader<'a> {
    memory: &'a dyn GuestMemory,
    origin: u64,
    chunks: Vec<Chunk>,
    by_number: FxHashMap<u64, usize>,
    /// The number and the index of the chunk that was used last.
    recent: (u64, usize),
}

impl<'a> Reader<'a> {
    fn new(origin: u64, memory: &'a dyn GuestMemory) -> Self {
        Self { memory, origin, chunks: Vec::with_capacity(8), by_number: FxHashMap::default(), recent: (u64::MAX, 0) }
    }

    /// The chunk that holds the word at `offset`, and the word's place in it.
    #[inline(always)]
    fn locate(&mut self, offset: i64) -> (&mut Chunk, usize) {
        let word = address_of(self.origin, offset) / 4;
        let number = word / CHUNK_WORDS as u64;
        if number != self.recent.0 {
            self.switch_to(number);
        }
        (&mut self.chunks[self.recent.1], word as usize % CHUNK_WORDS)
    }

    #[cold]
    fn switch_to(&mut self, number: u64) {
        let index = *self.by_number.entry(number).or_insert_with(|| {
            let mut words = [0; CHUNK_WORDS];
            let whole = read_words(self.memory, number * CHUNK_WORDS as u64 * 4, &mut words);
            self.chunks.push(Chunk { words, loaded: if whole { u64::MAX } else { 0 }, visited: 0 });
            self.chunks.len() - 1
        });
        self.recent = (number, index);
    }

    /// Marks `offset` as the start of an instruction, and says whether that is news.
    #[inline]
    fn visit(&mut self, offset: i64) -> bool {
        let (chunk, place) = self.locate(offset);
        let fresh = chunk.visited >> place & 1 == 0;
        chunk.visited |= 1 << place;
        fresh
    }

    fn word(&mut self, offset: i64) -> Option<u32> {
        let (memory, address) = (self.memory, address_of(self.origin, offset));
        let (chunk, place) = self.locate(offset);
        if chunk.loaded >> place & 1 == 0 {
            read_words(memory, address, &mut chunk.words[place..=place]).then(|| chunk.loaded |= 1 << place)?;
        }
        Some(chunk.words[place])
    }

    /// The longest instruction's worth of words, and how many of them are mapped.
    #[inline]
    fn window(&mut self, offset: i64) -> ([u32; 2], usize) {
        let (chunk, place) = self.locate(offset);
        if let (u64::MAX, Some(&words)) = (chunk.loaded, chunk.words[place..].first_chunk()) {
            return (words, 2);
        }
        let Some(first) = self.word(offset) else { return ([0; 2], 0) };
        self.word(offset + 1).map_or(([first, 0], 1), |second| ([first, second], 2))
    }
}
