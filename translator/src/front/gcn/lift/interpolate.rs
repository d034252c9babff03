//! VINTRP. An attribute is `P0 + i * P10 + j * P20`, which the hardware computes in two steps.
//!
//! Everything here becomes `Interpolate`. `passes::interpolation` decides how the host gets the value.

use smallvec::{SmallVec, smallvec};

use super::Lifter;
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Instruction, Interp, Opcode};
use crate::gcn::registers::Attribute;
use crate::ir::{Builtin, Op, Program, Type, Value};

/// The values of `v_interp_mov_f32`'s source.
const P10: u8 = 0;
const P20: u8 = 1;

impl Lifter<'_> {
    pub(super) fn lift_interp(&mut self, instruction: &Instruction, interp: &Interp) -> Result<()> {
        if self.stage != Stage::Pixel {
            return Err(instruction.unsupported("only a pixel shader has attributes"));
        }
        let attribute = self.registers.attribute(interp.attribute.into());
        let whole = self.value_without_weights(&attribute, interp.channel);
        let at = Op::Interpolate(attribute.param.unwrap_or(0) as u8, interp.channel);
        let wraps = attribute.wrapped_channels >> interp.channel & 1 != 0;
        let value = match (instruction.opcode, whole) {
            (opcode, None) if wraps => self.step_round_cylinder(opcode, interp, at),
            (Opcode::VInterpP2F32, Some(_)) => return Ok(()),
            (Opcode::VInterpMovF32, Some(_)) if matches!(interp.src, P10 | P20) => Value::ZERO,
            (_, Some(whole)) => whole,
            (Opcode::VInterpP1F32, None) => {
                let i = self.active_value(interp.src);
                self.b.fresh(at, Type::F32, [i, Value::ZERO])
            }
            (Opcode::VInterpP2F32, None) => {
                let (partial, j) = (self.active_value(interp.dst), self.active_value(interp.src));
                match self.b.matching(partial, at) {
                    Some([i, Value::ZERO]) => self.b.fresh(at, Type::F32, [i, j]),
                    // `passes::interpolation` joins these steps too, once the optimiser has cleaned up the masks.
                    _ => {
                        let p20 = self.vertex_difference(at, P20);
                        let rest = self.b.op(Op::FMul, (p20, j));
                        self.b.op(Op::FAdd, (partial, rest))
                    }
                }
            }
            (_, None) if matches!(interp.src, P10 | P20) => self.vertex_difference(at, interp.src),
            (_, None) => self.b.op(at, (0.0f32, 0.0f32)),
        };
        self.set_vgpr(interp.dst, value);
        Ok(())
    }

    /// The channel, if it is a point sprite's coordinate, a default or flat.
    fn value_without_weights(&mut self, attribute: &Attribute, channel: u8) -> Option<Value> {
        let channel_index = usize::from(channel % 4);
        match (attribute.sprite.map(|selects| selects[channel_index]), attribute.param) {
            (Some(constant @ (0 | 1)), _) => Some(self.b.literal(constant as f32)),
            (Some(2), _) => Some(self.b.builtin(Builtin::PointCoord, 0)),
            (Some(3), _) => {
                let t = self.b.builtin(Builtin::PointCoord, 1);
                Some(if attribute.sprite_top_is_one { self.b.op(Op::FSub, (1.0f32, t)) } else { t })
            }
            (_, None) => Some(self.b.literal(attribute.default[channel_index])),
            (_, Some(param)) => {
                attribute.flat.then(|| self.b.op(Op::Interpolate(param as u8, channel), (0.0f32, 0.0f32)))
            }
        }
    }

    /// One step for a channel with `CYL_WRAP`, where a vertex that lies over a half below another counts 1 more.
    fn step_round_cylinder(&mut self, opcode: Opcode, interp: &Interp, at: Op) -> Value {
        let vertices = [(0.0f32, 0.0f32), (1.0, 0.0), (0.0, 1.0)].map(|weights| self.b.op(at, weights));
        let greatest =
            vertices[1..].iter().fold(vertices[0], |greatest, &other| self.b.op(Op::FMax, (greatest, other)));
        let [p0, p1, p2] = vertices.map(|vertex| {
            let (gap, raised) = (self.b.op(Op::FSub, (greatest, vertex)), self.b.op(Op::FAdd, (vertex, 1.0f32)));
            let is_far = self.b.op(Op::FLt, (0.5f32, gap));
            self.b.op(Op::Select, (is_far, raised, vertex))
        });
        let [p10, p20] = [p1, p2].map(|vertex| self.b.op(Op::FSub, (vertex, p0)));
        let (slope, start) = match (opcode, interp.src) {
            (Opcode::VInterpP1F32, _) => (p10, p0),
            (Opcode::VInterpP2F32, _) => (p20, self.vgpr(interp.dst)),
            (_, P10) => return p10,
            (_, P20) => return p20,
            _ => return p0,
        };
        let weight = self.vgpr(interp.src);
        self.b.op(Op::MulAdd, (slope, weight, start))
    }

    fn vertex_difference(&mut self, at: Op, which: u8) -> Value {
        let weights = if which == P10 { (1.0f32, 0.0f32) } else { (0.0, 1.0) };
        let (vertex, first) = (self.b.op(at, weights), self.b.op(at, (0.0f32, 0.0f32)));
        self.b.op(Op::FSub, (vertex, first))
    }

    /// A VGPR, without the masked writes that all of the active lanes took, or none.
    #[inline(always)]
    fn active_value(&mut self, register: u8) -> Value {
        let value = self.vgpr(register);
        if self.b.op_of(value) == Op::Select { self.without_settled_writes(value) } else { value }
    }

    fn without_settled_writes(&mut self, mut value: Value) -> Value {
        let exec = self.exec();
        let active = Supersets::of(&self.b, exec);
        for _ in 0..REACH {
            value = match self.b.matching(value, Op::Select) {
                Some([mask, written, _]) if active.has(mask) => written,
                Some([mask, _, old]) if active.rule_out(mask) => old,
                _ => break,
            };
        }
        value
    }
}

/// How many masks, and how many writes, are looked at for one operand. Each kill makes about four masks.
const REACH: usize = 96;

/// The masks that have every lane of one mask, as far as the way in which it was made shows.
struct Supersets<'a> {
    program: &'a Program,
    /// Each with whether it has those lanes only once it is widened to whole quads.
    masks: SmallVec<[(Value, bool); 32]>,
}

impl<'a> Supersets<'a> {
    fn of(program: &'a Program, mask: Value) -> Self {
        let (mut masks, mut next): (SmallVec<[_; 32]>, _) = (smallvec![(mask, false)], 0);
        while let Some(&(mask, by_quads)) = masks.get(next).filter(|_| masks.len() < REACH) {
            next += 1;
            if let op @ (Op::And | Op::QuadAny) = program.op_of(mask) {
                for &part in program.args(mask) {
                    let found = (part, by_quads || op == Op::QuadAny);
                    if !masks.contains(&found) {
                        masks.push(found);
                    }
                }
            }
        }
        Self { program, masks }
    }

    fn has(&self, mask: Value) -> bool {
        match (self.program.op_of(mask), self.program.args(mask)) {
            (Op::LaneExists, _) => true,
            (Op::QuadAny, &[narrow]) => self.masks.iter().any(|&(known, _)| known == mask || known == narrow),
            _ => self.masks.contains(&(mask, false)),
        }
    }

    /// Whether `mask` has none of the lanes, as with the two arms of an `if`.
    fn rule_out(&self, mask: Value) -> bool {
        let others = Self::of(self.program, mask);
        self.masks.iter().any(|&(known, by_quads)| {
            let is_complement = matches!(self.program.op_of(known), Op::Not | Op::Xor);
            !by_quads && is_complement && self.program.args(known).iter().all(|&part| others.has(part))
        })
    }
}
