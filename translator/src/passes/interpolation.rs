//! Turns interpolation by explicit weights into the inputs that the host has.
//!
//! A guest computes an attribute from two weights. Nearly always they are the rasteriser's own, and the
//! attribute becomes an ordinary input. It may also take them at another place in the pixel, or choose among
//! such places. For anything else, such as a vertex's own value, or one location interpolated both with and
//! without perspective, the device must give each vertex's value and the barycentrics.
//!
//! It runs after optimisation, which has removed the copies, phis and masked writes in between.

use crate::error::{Error, Result};
use crate::ir::{
    Builder, Builtin, Cfg, Interpolation, Io, Op, Program, Sampling, Type, Value, VaryingDecl, live_values, rebuild,
};
use crate::{Feature, Stage, Target};

/// How many selects may stand between an attribute and its weights.
const MAX_CHOICES: u32 = 3;

/// A pair of weights that the host can interpolate by.
enum Weights {
    /// The rasteriser's, moved by some pixels along x and y.
    At(Interpolation, Sampling, [Option<Value>; 2]),
    Choice(Value, Box<[Weights; 2]>),
}

/// How one location is declared.
type Declared = (Interpolation, Sampling);
const PER_VERTEX: Declared = (Interpolation::PerVertex, Sampling::Centre);

pub fn interpolation(program: Program, target: &Target) -> Result<Program> {
    if program.interface.stage != Stage::Pixel {
        return Ok(program);
    }
    let mut locations: [Option<Declared>; 256] = [None; 256];
    for value in program.instructions() {
        if let (Op::Interpolate(location, _), &[i, j]) = (program.op_of(value), program.args(value)) {
            let wanted = weights(&program, i, j, MAX_CHOICES).map_or(PER_VERTEX, |weights| weights.declared());
            let known = &mut locations[usize::from(location)];
            *known = Some(known.map_or(wanted, |known| serving_both(known, wanted)));
        }
    }
    if let Some(location) = locations.iter().position(|&declared| declared == Some(PER_VERTEX)) {
        target
            .require(Feature::Barycentric)
            .map_err(|error| error.at(format_args!("the input at location {location}")))?;
    }
    let program = if locations.iter().all(Option::is_none) {
        program
    } else {
        rebuild(&program, |b, op, ty, args| match op {
            Op::Interpolate(location, component) => {
                let (interpolation, sampling) = locations[usize::from(location)].unwrap_or(PER_VERTEX);
                let vertices = if interpolation == Interpolation::PerVertex { 3 } else { 0 };
                let input =
                    VaryingDecl { interpolation, sampling, vertices, ..VaryingDecl::new(false, location.into()) };
                read_input(b, input, component, args[0], args[1])
            }
            _ => b.emit(op, ty, args),
        })
    };
    expose_weights(program, target)
}

/// Takes the weights that the code still computes with from the device's barycentrics.
fn expose_weights(program: Program, target: &Target) -> Result<Program> {
    let live = live_values(&program, &Cfg::new(&program));
    let mut needed = false;
    for value in program.instructions().filter(|&value| live[value]) {
        if let Op::Barycentric(_, sampling, _) = program.op_of(value) {
            target.require(Feature::Barycentric)?;
            if sampling != Sampling::Centre {
                return Err(Error::unsupported("arithmetic on the barycentrics of a centroid or a sample"));
            }
            needed = true;
        }
    }
    if !needed {
        return Ok(program);
    }
    Ok(rebuild(&program, |b, op, ty, args| match op {
        Op::Barycentric(Interpolation::Linear, _, weight) => b.builtin(Builtin::BaryCoordNoPersp, weight + 1),
        Op::Barycentric(_, _, weight) => b.builtin(Builtin::BaryCoord, weight + 1),
        _ => b.emit(op, ty, args),
    }))
}

fn serving_both(a: Declared, b: Declared) -> Declared {
    match (a, b) {
        _ if a == b => a,
        _ if a.0 == b.0 => (a.0, Sampling::Centre),
        _ => PER_VERTEX,
    }
}

impl Weights {
    fn declared(&self) -> Declared {
        match self {
            Self::At(interpolation, sampling, _) => (*interpolation, *sampling),
            Self::Choice(_, both) => serving_both(both[0].declared(), both[1].declared()),
        }
    }
}

fn weights(program: &Program, i: Value, j: Value, choices: u32) -> Option<Weights> {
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

fn read_input(b: &mut Builder, input: VaryingDecl, component: u8, i: Value, j: Value) -> Value {
    let varying = b.interface_mut().varyings.intern(input);
    let read = Op::Input(Io::Varying(varying), component);
    if let Some(weights) = weights(b, i, j, MAX_CHOICES).filter(|_| input.vertices == 0) {
        return read_at(b, input, component, &weights);
    }
    let first = b.typed(read, Type::F32, 0);
    [(1, i), (2, j)].into_iter().filter(|&(_, weight)| weight != Value::ZERO).fold(first, |sum, (vertex, weight)| {
        let other = b.typed(read, Type::F32, vertex);
        let difference = b.op(Op::FSub, (other, first));
        b.op(Op::MulAdd, (difference, weight, sum))
    })
}

fn read_at(b: &mut Builder, input: VaryingDecl, component: u8, weights: &Weights) -> Value {
    let varying = b.interface_mut().varyings.intern(input);
    match *weights {
        Weights::Choice(condition, ref both) => {
            let [if_true, if_false] = both.each_ref().map(|weights| read_at(b, input, component, weights));
            b.op(Op::Select, (condition, if_true, if_false))
        }
        Weights::At(_, sampling, [None, None]) if sampling == input.sampling => {
            b.typed(Op::Input(Io::Varying(varying), component), Type::F32, Value::NONE)
        }
        Weights::At(_, Sampling::Centroid, _) => b.op(Op::InputAtCentroid(varying, component), []),
        Weights::At(_, Sampling::Sample, _) => {
            let sample = b.builtin(Builtin::SampleId, 0);
            b.op(Op::InputAtSample(varying, component), sample)
        }
        Weights::At(_, Sampling::Centre, offset) => {
            let offset = b.vector(Type::F32, &offset.map(|pixels| pixels.unwrap_or(Value::ZERO)));
            b.op(Op::InputAtOffset(varying, component), offset)
        }
    }
}
