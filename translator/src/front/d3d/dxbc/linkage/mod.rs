//! Links a shader to its class instances: rewrites its code into plain DXBC, so that nothing later knows of classes.
//!
//! - An `fcall` becomes a `call` of a copy of the instance's method, or a `switch` of such calls if the code picks the
//!   slot at run time.
//! - `this[n]`, which holds the registers of instance `n`'s members, becomes a literal.
//! - A member's register, such as `t[r0.x + 1]`, becomes a plain one. For that the walk follows the constants in
//!   temporaries, and goes round each loop until they no longer change.

mod known;
mod members;

use std::mem::replace;

use rustc_hash::FxHashMap;

use self::known::Known;
use self::members::Members;
use super::decode::{Encoded, Operand, Tokens};
use super::outline::undeclared;
use super::syntax::{File, Group, Opcode};
use crate::error::{Error, Result};
use crate::front::d3d::class::{ClassInstance, Classes};

/// Direct3D's limit.
const MAX_CALL_DEPTH: usize = 32;
/// The words of code and the known values that the walk may visit.
const MAX_WORK: usize = 1 << 22;

/// `instances` has one entry for each interface slot.
pub fn link(code: &[u8], classes: &Classes<'_>, instances: &[ClassInstance<'_>]) -> Result<Vec<u8>> {
    let tokens = Tokens::new(code)?;
    if tokens.has_ranges() {
        return Err(Error::invalid("Shader Model 5.1 has no class linkage"));
    }
    let table = |(slot, instance): (u32, &ClassInstance<'_>)| {
        (!instance.class.is_empty()).then(|| classes.table(slot, instance.class)).transpose()
    };
    let mut linker = Linker {
        tokens: &tokens,
        instances,
        slot_tables: (0..).zip(instances).map(table).collect::<Result<_>>()?,
        tables: FxHashMap::default(),
        array_lengths: FxHashMap::default(),
        labels: FxHashMap::default(),
        members: Members::default(),
        subroutines: Vec::new(),
        work: 0,
    };
    let mut sections = Vec::new();
    for start in linker.survey()? {
        sections.extend(linker.function(start, &mut Known::nothing(), 0)?);
    }
    let body = [linker.members.declarations()?, sections, linker.subroutines.concat()].concat();
    let header = [tokens.version(), (Tokens::START + body.len()) as u32];
    Ok(header.into_iter().chain(body).flat_map(u32::to_le_bytes).collect())
}

struct Linker<'a> {
    tokens: &'a Tokens,
    instances: &'a [ClassInstance<'a>],
    /// The function table of each slot that is not empty.
    slot_tables: Vec<Option<u32>>,
    /// For each function table, the body that each call site calls.
    tables: FxHashMap<u32, &'a [u32]>,
    /// The number of slots in each interface, by its first slot.
    array_lengths: FxHashMap<u32, u32>,
    /// The position of each subroutine's and each body's first instruction, by register file and number.
    labels: FxHashMap<(u8, u32), usize>,
    members: Members,
    /// One for each call so far. Its position is its label.
    subroutines: Vec<Vec<u32>>,
    work: usize,
}

/// One function while it is rewritten.
struct Walk {
    next: usize,
    code: Vec<u32>,
    known: Known,
    returned: Known,
    open: Vec<Construct>,
    depth: usize,
}

enum Construct {
    /// What holds at the start of the `else` arm, and then at the end of the first arm.
    If(Known),
    Loop {
        start: Checkpoint,
        head: Known,
        continued: Known,
        broken: Known,
    },
    Switch {
        entry: Known,
        broken: Known,
    },
}

/// Where to go back to, for another turn round a loop.
#[derive(Clone, Copy)]
struct Checkpoint {
    next: usize,
    words: usize,
    subroutines: usize,
}

impl<'a> Linker<'a> {
    /// Notes the declarations and the labels. Gives the positions of the main program and of each phase.
    fn survey(&mut self) -> Result<Vec<usize>> {
        let (mut position, mut starts, mut operands) = (Tokens::START, vec![Tokens::START], Vec::new());
        while let Some(encoded) = self.tokens.at(position)? {
            let inst = encoded.decode(&mut operands).map_err(|error| encoded.blame(error))?;
            match (inst.opcode, encoded.linkage_words()) {
                (Opcode::DclFunctionTable, [number, _, bodies @ ..]) => drop(self.tables.insert(*number, bodies)),
                (Opcode::DclInterface, _) => self.array_lengths.extend(encoded.interface()),
                (Opcode::Label, _) => {
                    self.labels.insert((inst.operands[0].file as u8, inst.operands[0].offset(0)), encoded.end());
                }
                _ if inst.info.group == Group::Section => starts.push(position),
                _ => self.members.note_declaration(&inst),
            }
            position = encoded.end();
        }
        Ok(starts)
    }

    /// Rewrites the code from `start` to the next section. `known` is what holds before it, and then after it.
    fn function(&mut self, start: usize, known: &mut Known, depth: usize) -> Result<Vec<u32>> {
        let (code, open) = (Vec::new(), Vec::new());
        let mut walk = Walk { next: start, code, known: known.clone(), returned: Known::UNREACHED, open, depth };
        // A phase starts with the instruction that names it.
        let is_inside = |encoded: &Encoded<'_>| match encoded.info.group {
            Group::Section => depth == 0 && encoded.position == start && start != Tokens::START,
            _ => true,
        };
        while let Some(encoded) = self.tokens.at(walk.next)?.filter(is_inside) {
            walk.next = encoded.end();
            let copied = if encoded.info.group == Group::Flow { walk.known.count() } else { 0 };
            self.spend(encoded.end() - encoded.position + copied)?;
            self.instruction(&mut walk, &encoded).map_err(|error| encoded.blame(error))?;
        }
        walk.returned.join(&walk.known);
        *known = walk.returned;
        Ok(walk.code)
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK { Err(Error::too_large("steps to link its classes", MAX_WORK)) } else { Ok(()) }
    }

    fn instruction(&mut self, walk: &mut Walk, encoded: &Encoded<'a>) -> Result<()> {
        let (opcode, group) = (encoded.info.opcode, encoded.info.group);
        let is_call = matches!(opcode, Opcode::Call | Opcode::Callc);
        let gives_structure = matches!(group, Group::Declaration | Group::Section | Group::Flow) && !is_call;
        if !walk.known.is_reached() && !gives_structure {
            return Ok(());
        }
        if group == Group::Linkage {
            return if opcode == Opcode::Fcall { self.interface_call(walk, encoded) } else { Ok(()) };
        }
        let mut operands = Vec::new();
        let inst = encoded.decode(&mut operands)?;
        if matches!(group, Group::Declaration | Group::Section) {
            walk.code.extend(encoded.words());
            return Ok(());
        }
        let (extensions, operands) = encoded.pieces()?;
        let mut words = extensions.to_vec();
        for (operand, own_words) in &operands {
            if is_call && operand.file == File::Label {
                let start =
                    *self.labels.get(&(File::Label as u8, operand.offset(0))).ok_or_else(|| undeclared(operand))?;
                let skipped = if opcode == Opcode::Callc { walk.known.clone() } else { Known::UNREACHED };
                words.extend(self.subroutine(start, &mut walk.known, walk.depth)?);
                walk.known.join(&skipped);
            } else {
                words.extend(self.operand(&walk.known, operand, extensions)?.as_deref().unwrap_or(own_words));
            }
        }
        walk.code.extend(encode(inst.token, &words));
        if group == Group::Flow {
            return self.flow(walk, opcode);
        }
        walk.known.step(&inst, self.instances);
        Ok(())
    }

    /// The words that replace an operand, if it has to do with an instance.
    fn operand(&mut self, known: &Known, operand: &Operand<'_>, extensions: &[u32]) -> Result<Option<Vec<u32>>> {
        let unknown = || Error::unsupported(format_args!("{operand}, whose index does not follow from one instance,"));
        match operand.file {
            File::This if !known.is_reached() => Ok(Some(operand.as_literal([0; 4]))),
            File::This => {
                let [x, y, z, w] = [0, 1, 2, 3].map(|at| known.this(operand, at, self.instances).ok_or_else(unknown));
                Ok(Some(operand.as_literal([x?, y?, z?, w?])))
            }
            File::ConstantBuffer | File::Resource | File::Sampler if operand.relative(0).is_some() => {
                if !known.is_reached() {
                    return Ok(Some(operand.as_literal([0; 4])));
                }
                let register = known.index(operand, 0, self.instances).ok_or_else(unknown)?;
                self.members.note_use(operand, register, extensions)?;
                Ok(Some(operand.with_first_index(register)))
            }
            _ => Ok(None),
        }
    }

    /// Writes a copy of a subroutine for one call, and gives the operand that names it.
    fn subroutine(&mut self, start: usize, known: &mut Known, depth: usize) -> Result<[u32; 2]> {
        if depth == MAX_CALL_DEPTH {
            return Err(Error::too_large("calls inside one another", MAX_CALL_DEPTH));
        }
        self.spend(known.count() + 1)?;
        let code = self.function(start, known, depth + 1)?;
        let label = [operand_token(File::Label, 1), self.subroutines.len() as u32];
        self.subroutines.push([encode(Opcode::Label as u32, &label), code].concat());
        Ok(label)
    }

    fn interface_call(&mut self, walk: &mut Walk, encoded: &Encoded<'a>) -> Result<()> {
        let (site, interface) = encoded.interface_call()?;
        let first_slot = interface.offset(0);
        let length = *self.array_lengths.get(&first_slot).ok_or_else(|| undeclared(&interface))?;
        let (None, Some(selector)) = (walk.known.index(&interface, 1, self.instances), interface.relative(1)) else {
            let element = walk.known.index(&interface, 1, self.instances).filter(|&element| element < length);
            return element.map_or(Ok(()), |element| self.method_call(walk, first_slot.saturating_add(element), site));
        };
        let (entry, mut after) = (walk.known.clone(), walk.known.clone());
        walk.code.extend(encode(Opcode::Switch as u32, interface.last_relative_words()));
        for element in 0..length {
            self.spend(entry.count() + 1)?;
            let value = element.wrapping_sub(interface.offset(1));
            walk.known.clone_from(&entry);
            walk.known.learn(&selector, value);
            walk.code.extend(encode(Opcode::Case as u32, &[operand_token(File::Immediate32, 0) | 1, value]));
            self.method_call(walk, first_slot.saturating_add(element), site)?;
            walk.code.extend(encode(Opcode::Break as u32, &[]));
            after.join(&walk.known);
        }
        walk.code.extend(encode(Opcode::Endswitch as u32, &[]));
        walk.known = after;
        Ok(())
    }

    fn method_call(&mut self, walk: &mut Walk, slot: u32, site: u32) -> Result<()> {
        let Some(&Some(table)) = self.slot_tables.get(slot as usize) else { return Ok(()) };
        let body = self.tables.get(&table).and_then(|bodies| bodies.get(site as usize));
        let start = body.and_then(|&body| self.labels.get(&(File::FunctionBody as u8, body)).copied());
        let start = start.ok_or_else(|| Error::invalid(format!("function table {table} has no body {site}")))?;
        let label = self.subroutine(start, &mut walk.known, walk.depth)?;
        walk.code.extend(encode(Opcode::Call as u32, &label));
        Ok(())
    }

    /// Carries what is known along the edges of an instruction that has just been written.
    fn flow(&mut self, walk: &mut Walk, opcode: Opcode) -> Result<()> {
        use {Construct as C, Opcode::*};
        const UNREACHED: Known = Known::UNREACHED;
        let unmatched = || Error::invalid("it is not inside the construct that it belongs to");
        let Walk { next, code, known, returned, open, .. } = walk;
        match (opcode, open.last_mut()) {
            (If, _) => open.push(C::If(known.clone())),
            (Switch, _) => open.push(C::Switch { entry: replace(known, UNREACHED), broken: UNREACHED }),
            (Loop, _) => {
                let start = Checkpoint { next: *next, words: code.len(), subroutines: self.subroutines.len() };
                open.push(C::Loop { start, head: known.clone(), continued: UNREACHED, broken: UNREACHED });
            }
            (Else, Some(C::If(other))) => std::mem::swap(known, other),
            (Case | Default, Some(C::Switch { entry, .. })) => known.join(entry),
            (Endif, Some(C::If(other))) => {
                known.join(other);
                open.pop();
            }
            (Endswitch, Some(C::Switch { entry, broken })) => {
                known.join(entry);
                known.join(broken);
                open.pop();
            }
            (Endloop, Some(C::Loop { start, head, continued, broken })) => {
                known.join(continued);
                known.join(head);
                if known == head {
                    *known = replace(broken, UNREACHED);
                    open.pop();
                } else {
                    (*next, *head) = (start.next, known.clone());
                    code.truncate(start.words);
                    self.subroutines.truncate(start.subroutines);
                }
            }
            (Break | Breakc | Continue | Continuec, _) => {
                self.spend(open.len())?;
                let target = open.iter_mut().rev().find_map(|construct| match (opcode, construct) {
                    (Break | Breakc, C::Loop { broken, .. } | C::Switch { broken, .. }) => Some(broken),
                    (Continue | Continuec, C::Loop { continued, .. }) => Some(continued),
                    _ => None,
                });
                target.ok_or_else(unmatched)?.join(known);
            }
            (Ret | Retc, _) => returned.join(known),
            (Call | Callc, _) => {}
            _ => return Err(unmatched()),
        }
        if matches!(opcode, Break | Continue | Ret) {
            *known = UNREACHED;
        }
        Ok(())
    }
}

/// An instruction, with its length filled in.
fn encode(token: u32, rest: &[u32]) -> Vec<u32> {
    const LENGTH: u32 = 0x7f << 24;
    [&[token & !LENGTH | (rest.len() as u32 + 1) << 24 & LENGTH], rest].concat()
}

/// The first token of an operand that has no components, and so many plain indices.
fn operand_token(file: File, indices: u32) -> u32 {
    (file as u32) << 12 | indices << 20
}
