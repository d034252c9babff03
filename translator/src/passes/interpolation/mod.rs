//! Turns interpolation by explicit weights into the inputs that the host has.
//!
//! A guest computes an attribute from two weights. Nearly always they are the rasteriser's own, and the
//! attribute becomes an ordinary input. It may also take them at another place in the pixel, or choose among
//! such places. For anything else the device must give each vertex's value and the barycentrics.
//!
//! A host's location is perspective, linear or flat as a whole. If the guest wants one in two of these ways
//! and the device has no barycentrics, the second way reads a copy, which the vertex shader must then write.
//!
//! It runs after optimisation, which has removed the copies, phis and masked writes in between.

mod steps;

use crate::error::{Error, Result};
use crate::ir::{
    Builder, Builtin, Cfg, Interpolation, Io, Kind, Op, Program, Sampling, Type, Value, VaryingDecl, live_values,
    rebuild, rebuild_where,
};
use crate::{Feature, OutputCopy, Stage, Target};

const LOCATIONS: u32 = 32;
/// How many selects may stand between an attribute and its weights.
const MAX_CHOICES: u32 = 3;

/// A pair of weights that the host can interpolate by.
enum Weights {
    /// The rasteriser's, moved by some pixels along x and y.
    At(Interpolation, Sampling, [Option<Value>; 2]),
    Choice(Value, Box<[Weights; 2]>),
}

#[derive(Default)]
struct Inputs {
    /// The inputs to declare, each with the guest's location that it stands for.
    list: Vec<(u8, VaryingDecl)>,
    /// Whether the shader runs for each sample. The host may then take an ordinary input at the sample too.
    per_sample: bool,
}

impl Inputs {
    fn find(&self, source: u8, interpolation: Interpolation) -> Option<usize> {
        self.list.iter().position(|input| input.0 == source && input.1.interpolation == interpolation)
    }

    fn add(&mut self, source: u8, interpolation: Interpolation, sampling: Sampling) {
        match self.find(source, interpolation) {
            Some(at) if self.list[at].1.sampling != sampling => self.list[at].1.sampling = Sampling::Centre,
            Some(_) => {}
            None => {
                let vertices = if interpolation == Interpolation::PerVertex { 3 } else { 0 };
                self.list.push((
                    source,
                    VaryingDecl { interpolation, sampling, vertices, ..VaryingDecl::new(false, source.into()) },
                ));
            }
        }
    }

    fn add_for(&mut self, source: u8, weights: &Weights) {
        match weights {
            Weights::At(interpolation, sampling, _) => self.add(source, *interpolation, *sampling),
            Weights::Choice(_, both) => both.iter().for_each(|weights| self.add_for(source, weights)),
        }
    }

    /// Deals with each location that is wanted in several ways, and gives the copies that this needs.
    fn separate(&mut self, target: &Target) -> Result<Vec<OutputCopy>> {
        let mut copies = Vec::new();
        for at in 0..self.list.len() {
            let (source, input) = self.list[at];
            let is_second = self.list[..at].iter().any(|earlier| earlier.0 == source);
            if input.vertices == 0 && !is_second {
                continue;
            }
            let at_centre = self.list.iter().all(|other| other.0 != source || other.1.sampling == Sampling::Centre);
            let has_vertices = self.find(source, Interpolation::PerVertex).is_some();
            if target.has(Feature::Barycentric) && (at_centre || has_vertices) {
                self.add(source, Interpolation::PerVertex, Sampling::Centre);
                continue;
            }
            let free = (0..LOCATIONS)
                .find(|&free| input.vertices == 0 && self.list.iter().all(|other| other.1.location != free));
            let to = free.ok_or_else(|| {
                Error::missing(Feature::Barycentric).at(format_args!("the input at location {source}"))
            })?;
            self.list[at].1.location = to;
            copies.push(OutputCopy { from: source.into(), to });
        }
        Ok(copies)
    }

    /// Whether an attribute at `sampling` in the pixel is what `input` holds.
    fn is_own(&self, input: VaryingDecl, sampling: Sampling) -> bool {
        let may_move = self.per_sample && sampling == Sampling::Centre && input.interpolation != Interpolation::Flat;
        sampling == input.sampling && !may_move
    }

    /// The operation that reads `attribute`, if it is an input as it stands.
    fn plain_read(&self, program: &mut Program, attribute: Value) -> Option<Op> {
        let (Op::Interpolate(source, component), &[i, j]) = (program.op_of(attribute), program.args(attribute)) else {
            return None;
        };
        let Weights::At(interpolation, sampling, [None, None]) = weights(program, i, j, 0)? else { return None };
        let input = self.list[self.find(source, interpolation)?].1;
        (self.is_own(input, sampling) && self.find(source, Interpolation::PerVertex).is_none())
            .then(|| Op::Input(Io::Varying(program.interface.varyings.intern(input)), component))
    }

    fn read(&self, b: &mut Builder, source: u8, component: u8, i: Value, j: Value) -> Option<Value> {
        let Some(per_vertex) = self.find(source, Interpolation::PerVertex) else {
            return self.read_at(b, source, component, &weights(b, i, j, MAX_CHOICES)?);
        };
        let read = Op::Input(Io::Varying(b.interface_mut().varyings.intern(self.list[per_vertex].1)), component);
        let first = b.typed(read, Type::F32, 0);
        let others = [(1, i), (2, j)].into_iter().filter(|&(_, weight)| weight != Value::ZERO);
        Some(others.fold(first, |sum, (vertex, weight)| {
            let other = b.typed(read, Type::F32, vertex);
            let difference = b.op(Op::FSub, (other, first));
            b.op(Op::MulAdd, (difference, weight, sum))
        }))
    }

    fn read_at(&self, b: &mut Builder, source: u8, component: u8, weights: &Weights) -> Option<Value> {
        let (interpolation, sampling, offset) = match *weights {
            Weights::At(interpolation, sampling, offset) => (interpolation, sampling, offset),
            Weights::Choice(condition, ref both) => {
                let [if_true, if_false] = both.each_ref().map(|weights| self.read_at(b, source, component, weights));
                return Some(b.op(Op::Select, (condition, if_true?, if_false?)));
            }
        };
        let input = self.list[self.find(source, interpolation)?].1;
        let varying = b.interface_mut().varyings.intern(input);
        Some(match sampling {
            _ if offset == [None; 2] && self.is_own(input, sampling) => {
                b.typed(Op::Input(Io::Varying(varying), component), Type::F32, Value::NONE)
            }
            Sampling::Centroid => b.op(Op::InputAtCentroid(varying, component), []),
            Sampling::Sample => {
                let sample = b.builtin(Builtin::SampleId, 0);
                b.op(Op::InputAtSample(varying, component), sample)
            }
            Sampling::Centre => {
                let offset = b.vector(Type::F32, &offset.map(|pixels| pixels.unwrap_or(Value::ZERO)));
                b.op(Op::InputAtOffset(varying, component), offset)
            }
        })
    }
}

/// Whether `op` makes the host run the shader once for each sample.
fn shades_samples(op: Op) -> bool {
    matches!(
        op,
        Op::Barycentric(_, Sampling::Sample, _)
            | Op::Input(Io::Builtin(Builtin::SampleId | Builtin::SamplePosition), _)
    )
}

/// The inputs that the program needs, and its `Interpolate` instructions.
fn survey(program: &Program) -> (Inputs, Vec<Value>) {
    let (mut inputs, mut attributes) = (Inputs::default(), Vec::with_capacity(32));
    for value in program.instructions() {
        inputs.per_sample |= shades_samples(program.op_of(value));
        if let Op::Interpolate(source, _) = program.op_of(value)
            && let &[i, j] = program.args(value)
        {
            attributes.push(value);
            match weights(program, i, j, MAX_CHOICES) {
                Some(weights) => inputs.add_for(source, &weights),
                None => inputs.add(source, Interpolation::PerVertex, Sampling::Centre),
            }
        }
    }
    (inputs, attributes)
}

pub fn interpolation(mut program: Program, target: &Target) -> Result<Program> {
    if !program.may_have([Kind::Interpolate]) {
        return Ok(program);
    }
    let (mut inputs, mut attributes) = survey(&program);
    if inputs.list.iter().any(|(_, input)| input.interpolation == Interpolation::PerVertex) {
        steps::join_steps(&mut program);
        (inputs, attributes) = survey(&program);
    }
    program.interface.needed_copies = inputs.separate(target)?;
    // Nearly all become one input each, which needs no copy of the program.
    let mut all_plain = true;
    for value in attributes {
        match inputs.plain_read(&mut program, value) {
            Some(input) => program.replace(value, input, [Value::NONE]),
            None => all_plain = false,
        }
    }
    if all_plain {
        return Ok(program);
    }
    let mut all_read = true;
    program = rebuild_where(
        &program,
        |op| matches!(op, Op::Interpolate(..)),
        |b, op, ty, args| {
            let Op::Interpolate(source, component) = op else { return b.emit(op, ty, args) };
            let value = inputs.read(b, source, component, args[0], args[1]);
            all_read &= value.is_some();
            value.unwrap_or(Value::ZERO)
        },
    );
    if all_read { Ok(program) } else { Err(Error::internal("an attribute's weights changed while it was lowered")) }
}

/// Takes the weights that the code still uses from the device's barycentrics.
///
/// Most are only what a register held before a masked write, in lanes that go on to ignore it. That cannot
/// always be proved, so a weight that is only ever merged with other values is 0 if the device cannot give it.
pub fn expose_weights(program: Program, target: &Target) -> Result<Program> {
    if !program.may_have([Kind::Barycentric]) {
        return Ok(program);
    }
    let live = live_values(&program, &Cfg::new(&program));
    for value in program.instructions().filter(|&value| live[value]) {
        let uses = match (program.op_of(value), program.args(value)) {
            (Op::Select, &[_, a, b])
                if [a, b].iter().any(|&arm| !matches!(program.op_of(arm), Op::Barycentric(..))) =>
            {
                &[]
            }
            (_, args) => args,
        };
        if uses.iter().any(|&used| matches!(program.op_of(used), Op::Barycentric(..))) {
            target.require(Feature::Barycentric)?;
        }
    }
    if !program.instructions().any(|value| live[value] && program.op_of(value).kind() == Kind::Barycentric) {
        return Ok(program);
    }
    let per_sample = program.instructions().any(|value| live[value] && shades_samples(program.op_of(value)));
    Ok(rebuild(&program, |b, op, ty, args| {
        let Op::Barycentric(interpolation, sampling, weight) = op else { return b.emit(op, ty, args) };
        let weights =
            if interpolation == Interpolation::Linear { Builtin::BaryCoordNoPersp } else { Builtin::BaryCoord };
        match sampling {
            _ if !target.has(Feature::Barycentric) => Value::ZERO,
            Sampling::Centre if !per_sample => b.builtin(weights, weight + 1),
            Sampling::Centre => {
                let none = b.vector(Type::F32, &[Value::ZERO; 2]);
                b.op(Op::BuiltinAtOffset(weights, weight + 1), none)
            }
            Sampling::Centroid => b.op(Op::BuiltinAtCentroid(weights, weight + 1), []),
            // Samples lie on the grid of offsets.
            Sampling::Sample => {
                let offset = [0, 1].map(|axis| {
                    let position = b.builtin(Builtin::SamplePosition, axis);
                    b.op(Op::FSub, (position, 0.5f32))
                });
                let offset = b.vector(Type::F32, &offset);
                b.op(Op::BuiltinAtOffset(weights, weight + 1), offset)
            }
        }
    }))
}

/// Makes the stage before a pixel shader write the copies that it needs, in place of what those locations held.
pub fn copy_outputs(program: Program, copies: &[OutputCopy]) -> Program {
    if copies.is_empty() || !matches!(program.interface.stage, Stage::Vertex | Stage::Domain | Stage::Geometry) {
        return program;
    }
    // Transform feedback still needs an output whose location a copy takes, so that output moves to a free one.
    let outputs = program.interface.varyings.iter().filter(|(_, varying)| varying.output);
    let taken: Vec<_> = outputs.map(|(_, output)| output.location).chain(copies.iter().map(|copy| copy.to)).collect();
    let refuges: Vec<_> = copies.iter().zip((0..).filter(|location| !taken.contains(location))).collect();
    rebuild(&program, |b, op, ty, args| {
        let Op::Output(Io::Varying(varying), component) = op else { return b.emit(op, ty, args) };
        let output = b.interface.varyings[varying];
        for copy in copies.iter().filter(|copy| copy.from == output.location) {
            let copy = b.interface_mut().varyings.intern(VaryingDecl { location: copy.to, feedback: None, ..output });
            b.emit(Op::Output(Io::Varying(copy), component), ty, args);
        }
        match refuges.iter().find(|(copy, _)| copy.to == output.location) {
            None => b.emit(op, ty, args),
            Some(_) if output.feedback.is_none() => Value::NONE,
            Some(&(_, location)) => {
                let moved = b.interface_mut().varyings.intern(VaryingDecl { location, ..output });
                b.emit(Op::Output(Io::Varying(moved), component), ty, args)
            }
        }
    })
}

/// Whether an `Interpolate` can become an ordinary input.
pub fn has_known_weights(program: &Program, value: Value) -> bool {
    weights(program, program.args(value)[0], program.args(value)[1], MAX_CHOICES).is_some()
}

#[inline]
fn weights(program: &Program, i: Value, j: Value, choices: u32) -> Option<Weights> {
    match (program.op_of(i), program.op_of(j)) {
        (Op::Barycentric(interpolation, sampling, 0), Op::Barycentric(same, alike, 1)) => {
            ((interpolation, sampling) == (same, alike)).then_some(Weights::At(interpolation, sampling, [None; 2]))
        }
        _ => computed_weights(program, i, j, choices),
    }
}

fn computed_weights(program: &Program, i: Value, j: Value, choices: u32) -> Option<Weights> {
    if (i, j) == (Value::ZERO, Value::ZERO) {
        return Some(Weights::At(Interpolation::Flat, Sampling::Centre, [None; 2]));
    }
    if let (Some([condition, i_true, i_false]), Some([same, j_true, j_false])) =
        (program.matching(i, Op::Select), program.matching(j, Op::Select))
    {
        let choices = choices.checked_sub(1).filter(|_| condition == same)?;
        let both = [weights(program, i_true, j_true, choices)?, weights(program, i_false, j_false, choices)?];
        return Some(Weights::Choice(condition, Box::new(both)));
    }
    let ((i, offset), (j, j_offset)) = (without_offset(program, i), without_offset(program, j));
    let Op::Barycentric(interpolation, sampling, 0) = program.op_of(i) else { return None };
    let is_pair = program.op_of(j) == Op::Barycentric(interpolation, sampling, 1) && offset == j_offset;
    (is_pair && (offset == [None; 2] || sampling == Sampling::Centre)).then_some(Weights::At(
        interpolation,
        sampling,
        offset,
    ))
}

/// Splits `w + x * ddx(w) + y * ddy(w)`, in any order and with either term or none, into `w` and `[x, y]`.
fn without_offset(program: &Program, sum: Value) -> (Value, [Option<Value>; 2]) {
    let (mut rest, mut offset, mut slopes_of) = (sum, [None; 2], [None; 2]);
    for _ in 0..2 {
        let terms = match (program.op_of(rest), program.args(rest)) {
            (Op::Fma | Op::MulAdd, &[a, b, addend]) => [Some(([a, b], addend)), None],
            (Op::FAdd, &[a, b]) => {
                [(a, b), (b, a)].map(|(product, addend)| Some((program.matching(product, Op::FMul)?, addend)))
            }
            _ => break,
        };
        let orders = terms.into_iter().flatten().flat_map(|([a, b], addend)| [(a, b, addend), (b, a, addend)]);
        let found =
            orders.filter_map(|(factor, pixels, addend)| Some((slope(program, factor)?, pixels, addend))).next();
        let Some(((weight, axis), pixels, addend)) = found.filter(|&((_, axis), ..)| offset[axis].is_none()) else {
            break;
        };
        (rest, offset[axis], slopes_of[axis]) = (addend, Some(pixels), Some(weight));
    }
    if slopes_of.into_iter().flatten().all(|weight| weight == rest) { (rest, offset) } else { (sum, [None; 2]) }
}

/// What `value` is a derivative of, and along which axis.
fn slope(program: &Program, value: Value) -> Option<(Value, usize)> {
    // For each lane of the quad, the lane that it reads.
    let quad_read = |value| {
        let lanes = match program.op_of(value) {
            Op::QuadSwizzle(lanes) => lanes,
            Op::QuadBroadcast(lane) => lane.wrapping_mul(0x55),
            _ => return None,
        };
        Some((program.args(value)[0], lanes))
    };
    match (program.op_of(value), program.args(value)) {
        (Op::Ddx(_), &[of]) => Some((of, 0)),
        (Op::Ddy(_), &[of]) => Some((of, 1)),
        (Op::FSub, &[far, near]) => {
            let ((of, far), (same, near)) = (quad_read(far)?, quad_read(near)?);
            let axis = [0x55, 0xaa].into_iter().position(|step| near & step == 0 && far == near | step)?;
            (of == same).then_some((of, axis))
        }
        _ => None,
    }
}
