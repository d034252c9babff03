//! Turns the stores to a vertex's [records](Record) into outputs for transform feedback.
//!
//! Transform feedback writes fixed words of each vertex and leaves the gaps between them alone. So each store must have
//! a constant address, and each vertex must get all the words that any does.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::propagate::propagate;
use super::simplify::simplify;
use super::waves::lone_lane;
use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::{Cfg, Feedback, Io, Op, Program, Record, Table, Texel, Type, Value, VaryingDecl, rebuild};

/// The locations that every desktop GPU has for a stage's outputs.
const LOCATIONS: u32 = 32;

/// A record's buffer, and a word of it.
type Word = (u8, u32);

pub fn records(program: &Program) -> Result<Program> {
    // Guests find a vertex's address from its lane's number, and test that number too.
    let mut program =
        rebuild(program, |b, op, ty, args| lone_lane(b, op, args).unwrap_or_else(|| b.emit(op, ty, args)));
    for _ in 0..2 {
        program.check_budget()?;
        propagate(&mut program);
        program = simplify(&program);
    }
    program.check_budget()?;
    let words = written_words(&program)?;
    let outputs = declare_outputs(&mut program, &words)?;
    let records = std::mem::take(&mut program.interface.records);
    Ok(rebuild(&program, |b, op, ty, args| {
        let Some(record) = record_of(&records, op) else { return b.emit(op, ty, args) };
        let first = b.constant(args[2]).unwrap_or(0) as u32;
        for component in 0..b.ty(args[3]).components() {
            if let Some(&(io, at)) = outputs.get(&(record.buffer, first + component as u32)) {
                let word = b.extract(args[3], component);
                b.emit(Op::Output(io, at), Type::Void, &[args[0], Value::NONE, word]);
            }
        }
        Value::NONE
    }))
}

fn record_of(records: &[Record], op: Op) -> Option<Record> {
    records.iter().copied().find(|record| op.memory() == Some(record.memory))
}

/// The words that an instruction writes.
fn words_of(program: &Program, value: Value) -> Result<Vec<Word>> {
    let (op, args) = (program.op_of(value), program.args(value));
    let Some(record) = record_of(&program.interface.records, op) else { return Ok(Vec::new()) };
    if !matches!(op, Op::Store(..)) {
        return Err(Error::unsupported("stream-out by anything but a store of whole dwords"));
    }
    let first =
        program.constant(args[2]).ok_or_else(|| Error::unsupported("stream-out to a varying part of a vertex"))?;
    let end = first + program.ty(args[3]).components() as u64;
    if end > record.words.into() {
        return Err(Error::unsupported("stream-out past the stride of its buffer"));
    }
    Ok((first as u32..end as u32).map(|word| (record.buffer, word)).collect())
}

/// All the words that are written, if they are for every vertex.
fn written_words(program: &Program) -> Result<BTreeSet<Word>> {
    let (cfg, mut all) = (Cfg::new(program), BTreeSet::new());
    for value in cfg.order.iter().flat_map(|&block| &program.blocks[block].insts) {
        all.extend(words_of(program, *value)?);
        if all.len() > 4 * LOCATIONS as usize {
            return Err(too_many_outputs());
        }
    }
    let bit_of = |word: &Word| 1u128 << all.range(..word).count();
    let of_stream = |stream: u8| {
        let is_in_stream =
            |word: &&Word| program.interface.records.iter().any(|it| (it.buffer, it.stream) == (word.0, stream));
        all.iter().filter(is_in_stream).fold(0, |bits, word| bits | bit_of(word))
    };
    let check = |written: u128, stream: u8| match of_stream(stream) & !written {
        0 => Ok(()),
        _ => Err(Error::unsupported("a store of stream-out that only some vertices make")),
    };
    // A way round a loop comes with all that the way in has written, or else has just emitted a vertex.
    let mut after = Table::filled(program.blocks.len(), u128::MAX);
    for _ in 0..2 {
        for &block in &cfg.order {
            let before = cfg.predecessors(block).iter().map(|&(from, _)| after[from]).reduce(|a, b| a & b);
            let (data, mut written) = (&program.blocks[block], before.unwrap_or(0));
            for &value in &data.insts {
                if let Op::EmitVertex(stream) = program.op_of(value) {
                    check(std::mem::take(&mut written), stream)?;
                } else if program.args(value).first() == Some(&Value::TRUE) {
                    written = words_of(program, value)?.iter().fold(written, |bits, word| bits | bit_of(word));
                }
            }
            if data.terminator.edges().is_empty() && program.interface.stage != Stage::Geometry {
                check(written, 0)?;
            }
            after[block] = written;
        }
    }
    Ok(all)
}

/// Gives each run of neighbouring words an output, in locations that are free. One location holds one stream.
fn declare_outputs(program: &mut Program, words: &BTreeSet<Word>) -> Result<FxHashMap<Word, (Io, u8)>> {
    let interface = &mut program.interface;
    let taken = interface.varyings.iter().filter(|(_, it)| it.output).map(|(_, it)| it.location).collect::<Vec<_>>();
    let (mut free, mut outputs) = ((0..LOCATIONS).filter(|location| !taken.contains(location)), FxHashMap::default());
    for record in interface.records.clone() {
        let words: Vec<_> = words.iter().filter(|word| word.0 == record.buffer).collect();
        for words in words.chunks(4) {
            let (location, mut component) = (free.next().ok_or_else(too_many_outputs)?, 0);
            for run in words.chunk_by(|a, b| a.1 + 1 == b.1) {
                let feedback =
                    Feedback { buffer: record.buffer.into(), offset: 4 * run[0].1, stride: 4 * record.words };
                let varying = interface.varyings.push(VaryingDecl {
                    component,
                    components: run.len() as u32,
                    scalar: Texel::Uint,
                    index: record.stream.into(),
                    feedback: Some(feedback),
                    ..VaryingDecl::new(true, location)
                });
                outputs.extend((0..).zip(run).map(|(at, &&word)| (word, (Io::Varying(varying), at))));
                component += run.len() as u32;
            }
        }
    }
    Ok(outputs)
}

fn too_many_outputs() -> Error {
    Error::too_large("locations for parameters and stream-out", LOCATIONS as usize)
}
