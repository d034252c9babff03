//! What a vector instruction writes in one lane, for those that can copy a descriptor or work out its address.

use super::expr::{Expr, Id, Kind, Point};
use super::flow::Graph;
use super::lanes::writes_sgprs;
use super::state::State;
use crate::gcn::descriptor::BufferDescriptor;
use crate::gcn::isa::{
    Buffer, Extension, Family, Flat, Formula, Instruction, Opcode, Operands, Source, Valu, Vgprs, Width,
};
use crate::ir::Op;

/// An instruction, as one lane runs it.
pub(super) struct LaneView<'g, 'm> {
    graph: &'g mut Graph<'m>,
    at: Point,
    /// Tells this lane from others that the same descriptor is read from.
    lane: Id,
    scalars: State,
}

impl<'g, 'm> LaneView<'g, 'm> {
    pub fn new(graph: &'g mut Graph<'m>, at: Point, lane: Id) -> Self {
        Self { scalars: graph.state_before(at), graph, at, lane }
    }

    /// What the instruction writes to `register`.
    pub fn result(&mut self, register: u8) -> Id {
        let known = self.graph.instruction(self.at).and_then(|Instruction { opcode, operands, .. }| {
            let is_load = matches!(opcode.family(), Family::Load(Width::Dwords(_)));
            match operands {
                Operands::Valu(valu) => self.arithmetic(opcode, &valu, register - valu.dst.first),
                Operands::Flat(flat) if is_load => {
                    let origin = self.flat_origin(&flat);
                    self.loaded(false, origin, 0, flat.dst, register)
                }
                Operands::Buffer(buffer) if is_load => {
                    let origin = self.buffer_origin(&buffer)?;
                    self.loaded(!buffer.addr64, origin, buffer.offset, buffer.dst, register)
                }
                _ => None,
            }
        });
        known.unwrap_or_else(|| self.leaf(Kind::Opaque(self.at, register)))
    }

    pub fn vgpr(&mut self, register: u8) -> Id {
        self.leaf(Kind::Lane(self.at, register))
    }

    /// The arguments of the [`Kind::Origin`] of a FLAT instruction.
    pub fn flat_origin(&mut self, flat: &Flat) -> [Id; 4] {
        [self.vgpr(flat.address.first), self.vgpr(flat.address.first + 1), Id::ZERO, Id::ZERO]
    }

    /// The arguments of the [`Kind::Origin`] that a buffer instruction's constant offset counts from.
    pub fn buffer_origin(&mut self, buffer: &Buffer) -> Option<[Id; 4]> {
        let descriptor @ [low, high, records, _] = self.scalars.sgprs(buffer.resource);
        let mut offset = self.source(buffer.soffset, 0);
        if buffer.addr64 {
            let (pointer, exprs) =
                ([0, 1].map(|half| self.vgpr(buffer.address.first + half)), &mut self.graph.compiler.exprs);
            let mask = exprs.constant(0xff);
            let base = [low, exprs.binary(Op::And, high, mask)];
            let [low, high] = exprs.add_wide(base, pointer);
            return Some([low, high, Id::ZERO, offset]);
        }
        // Binding the buffer checks, for each draw, that these fields stay as they are.
        let compiler = &mut self.graph.compiler;
        let fields =
            BufferDescriptor(compiler.exprs.all_fixed(&descriptor).then(|| compiler.evaluate(descriptor).words)?);
        if fields.swizzled() || fields.adds_lane() {
            return None;
        }
        if buffer.idxen {
            let index = self.vgpr(buffer.address.first);
            let record = self.with(Op::IMul, index, fields.stride());
            offset = self.binary(Op::IAdd, offset, record);
        }
        if buffer.offen {
            let bytes = self.vgpr(buffer.address.first + u8::from(buffer.idxen));
            offset = self.binary(Op::IAdd, offset, bytes);
        }
        Some([low, high, records, offset])
    }

    fn loaded(&mut self, buffer: bool, origin: [Id; 4], offset: u16, dst: Vgprs, register: u8) -> Option<Id> {
        let word = Some(register - dst.first).filter(|&word| word < dst.count)?;
        let exprs = &mut self.graph.compiler.exprs;
        let origin = exprs.origin(buffer, origin, Some(self.at));
        let word = exprs.word(origin, u32::from(offset) + 4 * u32::from(word));
        Some(exprs.reloaded(self.at, word))
    }

    fn arithmetic(&mut self, opcode: Opcode, valu: &Valu, half: u8) -> Option<Id> {
        use Opcode::*;
        if valu.abs | valu.neg != 0 || valu.clamp || valu.extension != Extension::None {
            return None;
        }
        let (info, [a, b, c]) = (opcode.info(), [0, 1, 2].map(|index| self.source(valu.src[index], 0)));
        if info.sources.iter().chain(info.results).any(|ty| ty.is_float() || ty.is_16_bit()) {
            return None;
        }
        match info.formula {
            Formula::Like(plain) => return self.arithmetic(plain, valu, half),
            _ if valu.dst.count != 1 => {}
            Formula::Move => return Some(a),
            Formula::Binary(op) => return Some(self.operation(op, a, b)),
            Formula::Reversed(op) => return Some(self.operation(op, b, a)),
            Formula::Chain(first, second) => {
                let partial = self.operation(first, a, b);
                return Some(self.operation(second, partial, c));
            }
            _ => {}
        }
        Some(match (opcode, half) {
            (VWritelaneB32, 0) => a,
            (VSubI32, 0) => self.binary(Op::ISub, a, b),
            (VSubrevI32, 0) => self.binary(Op::ISub, b, a),
            (VAddcU32, 0) => {
                let (sum, carry) = (self.binary(Op::IAdd, a, b), self.mask_bit(valu.src[2]));
                let carry = self.graph.compiler.exprs.as_number(carry);
                self.binary(Op::IAdd, sum, carry)
            }
            (VLshlB64, 0) if self.graph.compiler.exprs.bits(b).is_some_and(|count| count < 32) => {
                self.operation(Op::Shl, a, b)
            }
            (VBfeU32, 0) => {
                let [offset, count] = [b, c].map(|field| self.graph.compiler.exprs.bits(field).map(|bits| bits & 31));
                let shifted = self.with(Op::UShr, a, offset?);
                self.with(Op::And, shifted, (1 << count?) - 1)
            }
            (VMulU32U24 | VMulI32I24, 0) => self.product_of_24_bits(a, b, opcode == VMulI32I24),
            (VMadU32U24 | VMadI32I24, 0) => {
                let product = self.product_of_24_bits(a, b, opcode == VMadI32I24);
                self.binary(Op::IAdd, product, c)
            }
            (VMadU64U32 | VMadI64I32, _) => {
                let high = if opcode == VMadU64U32 { Op::UMulHigh } else { Op::SMulHigh };
                let (product, addend) =
                    ([Op::IMul, high].map(|op| self.binary(op, a, b)), [c, self.source(valu.src[2], 1)]);
                self.graph.compiler.exprs.add_wide(addend, product)[usize::from(half)]
            }
            (VCndmaskB32, 0) => {
                let condition = self.mask_bit(valu.src[2]);
                let condition = self.as_condition(condition);
                self.graph.compiler.exprs.apply(Op::Select, [condition, b, a])
            }
            _ => return None,
        })
    }

    /// The lane's bit of a mask. Instructions that read one mask get one expression, so that their choices agree.
    fn mask_bit(&mut self, mask: Source) -> Id {
        let Source::Sgprs(pair) = mask else { return self.leaf(Kind::Condition(self.at, 0)) };
        let first = self.graph.block(self.at.node.into()).instructions.start as u32;
        let mut earlier = (first..self.at.instruction).rev().map(|instruction| Point { instruction, ..self.at });
        let writer = earlier.find_map(|at| Some((at, self.graph.instruction(at).filter(|it| writes_sgprs(it, pair))?)));
        match writer {
            Some((
                at,
                Instruction { opcode: Opcode::VAddI32 | Opcode::VAddCoU32, operands: Operands::Valu(valu), .. },
            )) if valu.sdst == pair && valu.extension == Extension::None => {
                let mut sum = LaneView::new(self.graph, at, self.lane);
                let [a, b] = [0, 1].map(|index| sum.source(valu.src[index], 0));
                let total = sum.binary(Op::IAdd, a, b);
                sum.binary(Op::ULt, total, a)
            }
            _ => {
                let instruction = writer.map_or(first, |(at, _)| at.instruction + 1);
                self.leaf(Kind::Condition(Point { instruction, ..self.at }, pair.first + 1))
            }
        }
    }

    fn as_condition(&mut self, bit: Id) -> Id {
        let is_one = matches!(self.graph.compiler.exprs[bit].kind, Kind::Condition(..));
        if is_one { bit } else { self.leaf(Kind::Condition(self.at, 0)) }
    }

    fn source(&mut self, source: Source, half: u8) -> Id {
        match source {
            Source::None => Id::ZERO,
            Source::Vgprs(vgprs) => self.vgpr(vgprs.first + half),
            Source::Sgprs(sgprs) => self.scalars.registers[usize::from(sgprs.first + half)],
            Source::Constant(bits) => self.graph.compiler.exprs.constant((bits >> (32 * half)) as u32),
            _ => Id::UNKNOWN,
        }
    }

    fn product_of_24_bits(&mut self, a: Id, b: Id, signed: bool) -> Id {
        let [a, b] = [a, b].map(|factor| match signed {
            false => self.with(Op::And, factor, 0xff_ffff),
            true => {
                let at_top = self.with(Op::Shl, factor, 8);
                self.with(Op::SShr, at_top, 8)
            }
        });
        self.binary(Op::IMul, a, b)
    }

    /// A shift takes its count modulo 32.
    fn operation(&mut self, op: Op, a: Id, b: Id) -> Id {
        let b = if matches!(op, Op::Shl | Op::UShr | Op::SShr) { self.with(Op::And, b, 31) } else { b };
        self.binary(op, a, b)
    }

    fn with(&mut self, op: Op, value: Id, bits: u32) -> Id {
        let constant = self.graph.compiler.exprs.constant(bits);
        self.binary(op, value, constant)
    }

    fn binary(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.graph.compiler.exprs.binary(op, a, b)
    }

    fn leaf(&mut self, kind: Kind) -> Id {
        self.graph.compiler.exprs.intern(Expr { kind, args: [self.lane, Id::ZERO, Id::ZERO, Id::ZERO] })
    }
}
