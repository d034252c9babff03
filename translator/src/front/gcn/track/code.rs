//! Finds a routine's instructions in guest memory, and splits them into blocks.
//!
//! Nothing says how long the code is, so we follow every direct branch from the entry. Where the
//! code computes its target, the tracker takes over.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::bind::memory::read_words;
use crate::error::{Error, Result};
use crate::gcn::GuestMemory;
use crate::gcn::draw::address_of;
use crate::gcn::isa::{Aside, Family, Instruction, Opcode, Operands, Salu, Skimmed, Source, When, decode, skim};
use crate::gcn::stored::MAX_INSTRUCTIONS;

/// Code that direct branches connect. Offsets count dwords from its entry.
pub(super) struct Routine {
    pub address: u64,
    pub instructions: Vec<Listed>,
    pub decoded: Vec<Instruction>,
    pub words: Vec<u32>,
    /// In the order of their addresses.
    pub blocks: Vec<CodeBlock>,
    pub may_set_vskip: bool,
    /// Whether it has an image instruction or a computed jump, whose operands may have to be traced.
    pub may_trace: bool,
}

/// An instruction of a routine.
#[derive(Clone, Copy)]
pub(super) struct Listed {
    pub length: u8,
    pub form: Form,
    /// Its place in [`Routine::decoded`]; or, if it is skimmed, in [`Routine::words`].
    pub at: u32,
}

/// Most instructions matter little to the tracker, and so are only skimmed.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Decoded,
    Skimmed(Aside),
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
    /// `entries` are offsets that computed jumps lead to. `budget` is how many more instructions the shader may have.
    pub fn read(address: u64, entries: &[i64], memory: &dyn GuestMemory, budget: usize) -> Result<Self> {
        let (instructions, words) = (Vec::with_capacity(512), Vec::with_capacity(1024));
        let mut routine = Self {
            address,
            instructions,
            decoded: Vec::with_capacity(256),
            words,
            blocks: Vec::with_capacity(32),
            may_set_vskip: false,
            may_trace: false,
        };
        let mut reader = Reader::new(address, memory);
        let mut targets = Vec::with_capacity(64);
        targets.push(0);
        targets.extend(entries);
        let mut followed = 0;
        while let Some(&target) = targets.get(followed) {
            followed += 1;
            if reader.visit(target) {
                let block = routine.follow(target, &mut reader, budget)?;
                match block.flow {
                    Flow::Jump(target) => targets.push(target),
                    Flow::Branch(target) => targets.extend([block.end(), target]),
                    Flow::Call => targets.push(block.end()),
                    Flow::Computed => targets.extend(routine.far_jump_target(&block)),
                    Flow::End | Flow::Unmapped => {}
                }
                routine.blocks.push(block);
            }
        }
        targets.sort_unstable();
        routine.split(&targets);
        Ok(routine)
    }

    /// The instruction at a place in [`Self::instructions`]. It fails only for one that was skimmed.
    pub fn instruction(&self, index: usize) -> Result<Instruction> {
        match self.instructions[index] {
            Listed { form: Form::Decoded, at, .. } => Ok(self.decoded[at as usize]),
            Listed { at, .. } => decode(&self.words[at as usize..]),
        }
    }

    /// The block that starts at `offset`, which must be 0 or one that a [`Flow`] leads to.
    pub fn block_at(&self, offset: i64) -> usize {
        self.blocks.partition_point(|block| block.offset < offset)
    }

    /// The block that starts at `offset`, if one does.
    pub fn find_block(&self, offset: i64) -> Option<usize> {
        self.blocks.binary_search_by_key(&offset, |block| block.offset).ok()
    }

    /// Where a block goes if it ends as compilers write a jump that is too far for `s_branch`. This only saves
    /// reading the routine again: the tracker works the target out for itself.
    fn far_jump_target(&self, block: &CodeBlock) -> Option<i64> {
        let first = block.instructions.end.checked_sub(4).filter(|&first| first >= block.instructions.start)?;
        let (getpc, add) = (self.instruction(first).ok()?, self.instruction(first + 1).ok()?);
        let Operands::Salu(Salu { src: [_, Source::Constant(bytes)], .. }) = add.operands else { return None };
        let after_getpc = self.instructions[first + 1..block.instructions.end].iter().map(|it| i64::from(it.length));
        let (pc, dwords) = (block.end() - after_getpc.sum::<i64>(), i64::from(bytes as i32) / 4);
        match (getpc.opcode, add.opcode) {
            (Opcode::SGetpcB64, Opcode::SAddU32) => Some(pc + dwords),
            (Opcode::SGetpcB64, Opcode::SSubU32) => Some(pc - dwords),
            _ => None,
        }
    }

    /// Decodes from `offset` until control leaves, or reaches code that is already decoded.
    fn follow(&mut self, offset: i64, reader: &mut Reader<'_>, budget: usize) -> Result<CodeBlock> {
        let (first_instruction, first_word) = (self.instructions.len(), self.words.len());
        let mut next = offset;
        let flow = loop {
            let (length, flow) = self.list_run(reader.locate(next), next);
            next += length as i64;
            if let Some(flow) = flow {
                break flow;
            }
            let (window, available) = reader.window(next);
            let (listed, flow) = match skim(window[0]) {
                Some(Skimmed { length, aside }) if usize::from(length) <= available => {
                    (Listed { length, form: Form::Skimmed(aside), at: self.words.len() as u32 }, None)
                }
                _ => match self.decode(&window[..available], next) {
                    Some(found) => found,
                    None => {
                        self.words.extend(&window[..available]);
                        break if available == 0 { Flow::Unmapped } else { Flow::End };
                    }
                },
            };
            self.instructions.push(listed);
            self.words.push(window[0]);
            if listed.length == 2 {
                self.words.push(window[1]);
            }
            next += i64::from(listed.length);
            if let Some(flow) = flow {
                break flow;
            }
            if self.instructions.len() > budget || !reader.visit(next) {
                break Flow::Jump(next);
            }
        };
        if self.instructions.len() > budget {
            return Err(Error::too_large("instructions", MAX_INSTRUCTIONS));
        }
        let (instructions, words) = (first_instruction..self.instructions.len(), first_word..self.words.len());
        Ok(CodeBlock { offset, instructions, words, flow })
    }

    /// Lists the instructions from `start` on, which lies at `offset`, while they lead to a word of the same chunk that is
    /// loaded and not yet visited. Gives their length, and where control goes if the last ends the block.
    #[inline(never)]
    fn list_run(&mut self, (chunk, start): (&mut Chunk, usize), offset: i64) -> (usize, Option<Flow>) {
        let stops = (!chunk.loaded | chunk.visited & !(1 << start)) >> start;
        let end = CHUNK_WORDS.min(start + stops.trailing_zeros() as usize);
        let (mut place, mut visited, first_word, mut flow) = (start, 0, self.words.len(), None);
        while place + 2 < end && flow.is_none() {
            visited |= 1 << place;
            let listed = if let Some(Skimmed { length, aside }) = skim(chunk.words[place]) {
                Listed { length, form: Form::Skimmed(aside), at: (first_word + place - start) as u32 }
            } else if let Some(found) = self.decode(&chunk.words[place..][..2], offset + (place - start) as i64) {
                flow = found.1;
                found.0
            } else {
                break;
            };
            self.instructions.push(listed);
            place += usize::from(listed.length);
        }
        chunk.visited |= visited | u64::from(flow.is_none()) << place;
        self.words.extend_from_slice(&chunk.words[start..place]);
        (place - start, flow)
    }

    /// Keeps the instruction at `offset`, and says how it ends a block, if it does.
    #[inline(never)]
    fn decode(&mut self, code: &[u32], offset: i64) -> Option<(Listed, Option<Flow>)> {
        let Ok(instruction) = &decode(code) else { return None };
        self.may_trace |= matches!(instruction.operands, Operands::Image(_))
            || matches!(instruction.opcode, Opcode::SSetpcB64 | Opcode::SSwappcB64);
        self.may_set_vskip |= instruction.may_set_vskip();
        let listed =
            Listed { length: instruction.words().len() as u8, form: Form::Decoded, at: self.decoded.len() as u32 };
        self.decoded.push(*instruction);
        Some((listed, flow_after(instruction, offset + i64::from(listed.length))))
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
                    offset += i64::from(self.instructions[instruction].length);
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
    /// How many words the next read tries for.
    stride: usize,
}

/// Reads code a chunk at a time, and in ever smaller pieces where a region ends inside a chunk.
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
        Self {
            memory,
            origin,
            chunks: Vec::with_capacity(16),
            by_number: FxHashMap::with_capacity_and_hasher(14, Default::default()),
            recent: (u64::MAX, 0),
        }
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
            self.chunks.push(Chunk {
                words,
                loaded: if whole { u64::MAX } else { 0 },
                visited: 0,
                stride: CHUNK_WORDS / 2,
            });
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
        while chunk.loaded >> place & 1 == 0 {
            let mut words = [0; CHUNK_WORDS / 2];
            let words = &mut words[..chunk.stride.min(CHUNK_WORDS - place)];
            if read_words(memory, address, words) {
                // A word that was read before stays as it was decoded.
                let count = words.len().min((chunk.loaded >> place).trailing_zeros() as usize);
                chunk.words[place..][..count].copy_from_slice(&words[..count]);
                chunk.loaded |= ((1 << count) - 1) << place;
            } else {
                chunk.stride = Some(words.len() / 2).filter(|&half| half > 0)?;
            }
        }
        Some(chunk.words[place])
    }

    /// The longest instruction's worth of words, and how many of them are mapped.
    #[inline]
    fn window(&mut self, offset: i64) -> ([u32; 2], usize) {
        let (chunk, place) = self.locate(offset);
        match chunk.words[place..].first_chunk() {
            Some(&words) if chunk.loaded >> place & 3 == 3 => (words, 2),
            _ => self.window_at_edge(offset),
        }
    }

    #[cold]
    fn window_at_edge(&mut self, offset: i64) -> ([u32; 2], usize) {
        let Some(first) = self.word(offset) else { return ([0; 2], 0) };
        self.word(offset + 1).map_or(([first, 0], 1), |second| ([first, second], 2))
    }
}
