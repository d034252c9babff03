//! Every operation, memory, image and stage gives valid modules, with one interface from both back ends.

use std::collections::BTreeSet;

use rspirv::dr::{Module, Operand};
use rspirv::spirv::{Capability, Decoration, ImageFormat, Op as Spv};

use super::{binding, compile};
use crate::ir::op::Slot;
use crate::ir::*;
use crate::{ErrorKind, Feature, ImageDim, Stage, Target};

const NONE: Value = Value::NONE;

/// A program that takes its operands from a buffer and stores every result there.
struct Sink {
    b: Builder,
    buffer: Memory,
    next: u32,
}

impl Sink {
    fn new(stage: Stage, modes: &[Mode]) -> Self {
        let mut interface = Interface::new(stage);
        interface.modes = modes.into();
        let buffer = interface.memories.push(MemoryDecl::Storage { binding: binding(0), coherent: false });
        Self { b: Builder::new(interface, 0), buffer, next: 0 }
    }

    fn fresh(&mut self) -> u32 {
        self.next += 4;
        self.next
    }

    fn any(&mut self, ty: Type) -> Value {
        if ty == Type::Bool {
            let word = self.any(Type::I32);
            return self.b.op(Op::ULt, (word, 7));
        }
        let index = self.fresh();
        self.b.typed(Op::Load(self.buffer, Align::Word), ty, (true, 0, index))
    }

    fn keep(&mut self, op: Op, ty: Type, args: &[Value]) {
        let (mut value, index) = (self.b.emit(op, ty, args), self.fresh());
        if ty == Type::Bool {
            value = self.b.op(Op::Select, (value, 1, 2));
        }
        if ty != Type::Void {
            self.b.op(Op::Store(self.buffer, Align::Word), (true, 0, index, value));
        }
    }

    fn builtins(&mut self, output: bool, vertex: Value, builtins: &[Builtin]) {
        builtins.iter().for_each(|&builtin| self.io(Io::Builtin(builtin), output, vertex, 1));
    }

    fn varying(&mut self, declaration: VaryingDecl, vertex: Value) -> Varying {
        let varying = self.b.interface_mut().varyings.push(declaration);
        self.io(Io::Varying(varying), declaration.output, vertex, declaration.components as u8);
        varying
    }

    fn io(&mut self, io: Io, output: bool, vertex: Value, components: u8) {
        let ty = self.b.interface.io_type(io);
        let value = self.any(ty);
        for component in 0..components {
            if output {
                self.keep(Op::Output(io, component), Type::Void, &[Value::TRUE, vertex, value]);
            } else {
                self.keep(Op::Input(io, component), ty, &[vertex]);
            }
        }
    }

    fn check(self, target: &Target) -> [Module; 2] {
        let modules = compile(&self.b.finish(), target);
        assert_eq!(interface(&modules[0]), interface(&modules[1]));
        modules
    }
}

/// The decorations that tie each variable to the pipeline.
fn interface(module: &Module) -> BTreeSet<Vec<String>> {
    use Decoration::*;
    let ties = [DescriptorSet, Binding, Location, Component, Index, Patch, NoPerspective, Centroid, Sample];
    let of = |id: u32| {
        let decorations = module.annotations.iter().filter(|line| line.operands.first() == Some(&Operand::IdRef(id)));
        let mut found: Vec<String> = decorations
            .filter(|line| ties.iter().any(|&tie| line.operands.get(1) == Some(&Operand::Decoration(tie))))
            .map(|line| format!("{:?}", &line.operands[1..]))
            .collect();
        found.sort();
        found
    };
    let variables = module.types_global_values.iter().filter(|line| line.class.opcode == Spv::Variable);
    variables.map(|line| of(line.result_id.unwrap())).filter(|found| !found.is_empty()).collect()
}

fn without(features: &[Feature]) -> Target {
    let mut target = Target::default();
    features.iter().for_each(|&feature| target.features.set(feature, false));
    target
}

#[test]
fn arithmetic_of_each_width() {
    let mut sink = Sink::new(Stage::Compute, &[]);
    let is_for_pixels = |op: &Op| matches!(op, Op::Discard | Op::IsHelper | Op::BeginInterlock | Op::EndInterlock);
    let computes = |op: &Op| !op.signature().late && !matches!(op, Op::Phi | Op::Vector) && !is_for_pixels(op);
    for (op, int) in Op::plain().filter(computes).flat_map(|op| [(op, Type::I32), (op, Type::I64)]) {
        // Vulkan 1.1 has subgroup operations on 32 bits only.
        let int = if op.class() == Class::Convergent { Type::I32 } else { int };
        let resolve = |slot| match (slot, op) {
            (Slot::Fixed(ty), _) => ty,
            (Slot::Any, Op::Join | Op::Low | Op::High) => {
                if int == Type::I32 {
                    Type::F64
                } else {
                    int
                }
            }
            (Slot::Float, _) | (Slot::Any, Op::UToF | Op::SToF) => int.as_float(),
            _ => int,
        };
        let args: Vec<_> = op.signature().operands.iter().map(|&slot| sink.any(resolve(slot))).collect();
        sink.keep(op, resolve(op.signature().result), &args);
    }
    use ReduceOp::*;
    let word = sink.any(Type::I32);
    for reduce in [IAdd, IMul, SMin, SMax, UMin, UMax, And, Or, Xor, FAdd, FMul, FMin, FMax] {
        let ty = if matches!(reduce, FAdd | FMul | FMin | FMax) { Type::F32 } else { Type::I32 };
        [Scan::All, Scan::Exclusive]
            .into_iter()
            .for_each(|scan| sink.keep(Op::SubgroupReduce(reduce, scan), ty, &[word]));
    }
    (1..4)
        .flat_map(|lane| [Op::QuadBroadcast(lane), Op::QuadSwap(lane)])
        .for_each(|op| sink.keep(op, Type::F32, &[word]));
    let args = [sink.any(Type::Bool), sink.any(Type::F32x3), sink.b.bits(Type::F32x3, 1)];
    sink.keep(Op::Select, Type::F32x3, &args);
    use Builtin::*;
    sink.builtins(false, NONE, &[LocalInvocationId, LocalInvocationIndex, WorkgroupId, GlobalInvocationId]);
    sink.builtins(false, NONE, &[NumWorkgroups, SubgroupId, SubgroupSize, SubgroupLocalInvocationId]);
    sink.check(&Target::default());
}

#[test]
fn sums_and_products_are_never_contracted() {
    let mut sink = Sink::new(Stage::Vertex, &[]);
    let [stored, index, guard, half, position] = [(); 5].map(|()| {
        let [a, b] = [(); 2].map(|()| sink.any(Type::F32));
        let product = sink.b.op(Op::FMul, (a, b));
        sink.b.op(Op::FAdd, (product, a))
    });
    sink.keep(Op::FNeg, Type::F32, &[stored]);
    let (index, guard) = (sink.b.typed(Op::FToU, Type::I32, index), sink.b.op(Op::FLt, (guard, 1f32)));
    sink.keep(Op::Load(sink.buffer, Align::Word), Type::I32, &[guard, Value::ZERO, index]);
    sink.keep(Op::PackHalf, Type::I32, &[half]);
    sink.keep(Op::Output(Io::Builtin(Builtin::Position), 0), Type::Void, &[Value::TRUE, NONE, position]);
    for module in sink.check(&Target::default()) {
        let marks = module.annotations.iter().flat_map(|line| match (line.class.opcode, &line.operands[..]) {
            (Spv::GroupDecorate, [_, results @ ..]) => results,
            (_, [_, Operand::Decoration(Decoration::NoContraction)]) => &line.operands[..1],
            _ => &[],
        });
        let marked: Vec<_> = marks.map(Operand::unwrap_id_ref).collect();
        let rounding = module.all_inst_iter().filter(|line| matches!(line.class.opcode, Spv::FAdd | Spv::FMul));
        assert_eq!(rounding.filter(|line| marked.contains(&line.result_id.unwrap())).count(), 10);
    }
}

#[test]
fn each_access_to_each_memory() {
    use AtomicOp::*;
    let mut sink = Sink::new(Stage::Compute, &[]);
    let array = |number| Binding { count: 3, ..binding(number) };
    for declaration in [
        MemoryDecl::Storage { binding: binding(1), coherent: true },
        MemoryDecl::Storage { binding: Binding { set: 1, ..array(2) }, coherent: false },
        MemoryDecl::Storage { binding: Binding { count: 0, ..binding(3) }, coherent: false },
        MemoryDecl::Uniform { binding: binding(4), words: 30 },
        MemoryDecl::Uniform { binding: array(5), words: 32 },
        MemoryDecl::Shared { words: 31 },
        MemoryDecl::Shared { words: 32 },
        // Other lengths, or glslang 12 gives these the shared array's type, with its stride.
        MemoryDecl::Private { words: 36 },
        MemoryDecl::Constant((0..36).collect()),
        MemoryDecl::Device,
    ] {
        let memory = sink.b.interface_mut().memories.push(declaration.clone());
        let is_fixed = matches!(declaration, MemoryDecl::Uniform { .. } | MemoryDecl::Constant(_));
        let is_buffer = matches!(declaration, MemoryDecl::Storage { .. } | MemoryDecl::Device);
        let (guard, element) = (sink.any(Type::Bool), sink.any(Type::I32));
        for index in [sink.any(Type::I32), sink.b.literal(8)] {
            for ty in [Type::I32, Type::F32, Type::I32x2, Type::F32x3, Type::F32x4, Type::I64] {
                for align in [Align::Word, Align::Whole].into_iter().chain(is_buffer.then_some(Align::Coherent)) {
                    if is_fixed {
                        sink.keep(Op::LoadConstant(memory, align), ty, &[element, index]);
                    } else {
                        let loaded = sink.b.emit(Op::Load(memory, align), ty, &[guard, element, index]);
                        sink.keep(Op::Store(memory, align), Type::Void, &[Value::TRUE, element, index, loaded]);
                    }
                }
            }
            for bits in [8, 16].into_iter().filter(|_| is_buffer) {
                sink.keep(Op::StoreNarrow(memory, bits), Type::Void, &[guard, element, index, element]);
            }
        }
        let has_atomics = is_buffer || matches!(declaration, MemoryDecl::Shared { .. });
        for ty in [Type::I32, Type::I64].into_iter().filter(|_| has_atomics) {
            let value = sink.any(ty);
            for op in [Add, Sub, SMin, SMax, UMin, UMax, And, Or, Xor, Exchange, CompareExchange] {
                let other = if op == CompareExchange { value } else { NONE };
                sink.keep(Op::Atomic(memory, op), ty, &[guard, element, element, value, other]);
            }
        }
        if let MemoryDecl::Storage { .. } = declaration {
            sink.keep(Op::BufferWords(memory), Type::I32, &[element]);
        }
    }
    sink.check(&Target::default());
}

#[test]
fn shared_memory_of_longs_needs_no_layout() {
    let mut sink = Sink::new(Stage::Compute, &[]);
    let memory = sink.b.interface_mut().memories.push(MemoryDecl::Shared { words: 16 });
    let [yes, zero, index, value] = [Value::TRUE, Value::ZERO, sink.any(Type::I32), sink.any(Type::I64)];
    sink.keep(Op::Store(memory, Align::Whole), Type::Void, &[yes, zero, index, value]);
    sink.keep(Op::Atomic(memory, AtomicOp::Add), Type::I64, &[yes, zero, index, value, NONE]);
    sink.keep(Op::Load(memory, Align::Word), Type::I64, &[yes, zero, index]);
    for module in sink.check(&without(&[Feature::WorkgroupMemoryExplicitLayout])) {
        assert!(module.extensions.is_empty());
    }
}

#[test]
fn each_access_to_each_image() {
    use ImageDim::*;
    let mut sink = Sink::new(Stage::Pixel, &[]);
    let sampler = sink.b.interface_mut().samplers.push(SamplerDecl { binding: Binding { count: 2, ..binding(1) } });
    let (word, float, guard) = (sink.any(Type::I32), sink.any(Type::F32), sink.any(Type::Bool));
    let dims = [(Buffer, 1), (D1, 1), (D1Array, 1), (D2, 2), (D2Array, 2), (D2Multisample, 2), (D2MultisampleArray, 2)];
    for (dim, axes) in dims.into_iter().chain([(D3, 3), (Cube, 3), (CubeArray, 3)]) {
        let layers = usize::from(matches!(dim, D1Array | D2Array | D2MultisampleArray | CubeArray));
        let (is_cube, is_multisample) =
            (matches!(dim, Cube | CubeArray), matches!(dim, D2Multisample | D2MultisampleArray));
        let size = Type::I32.vector(axes + layers - usize::from(is_cube));
        let (at, slope) = (sink.any(Type::F32.vector(axes + layers)), sink.any(Type::F32.vector(axes)));
        let minus_one = sink.b.literal(-1);
        let offset =
            if is_cube { NONE } else { sink.b.vector(Type::I32, &[minus_one, Value::ZERO, minus_one][..axes]) };
        let formats = [ImageFormat::Unknown, ImageFormat::R32ui, ImageFormat::R32i];
        for (texel, format) in [Texel::Float, Texel::Uint, Texel::Sint].into_iter().zip(formats) {
            let [image, stored] = [None, Some(format)].map(|storage| {
                let binding = Binding { count: 1 + u32::from(texel == Texel::Uint), ..binding(sink.fresh()) };
                sink.b.interface_mut().images.push(ImageDecl { binding, dim, texel, storage, coherent: false })
            });
            let (ty, has_levels) = (texel.ty(), dim != Buffer && !is_multisample);
            let when = |holds: bool, value: Value| if holds { value } else { NONE };
            sink.keep(Op::ImageSize(image), size, &[word, when(has_levels, word)]);
            sink.keep(Op::ImageSize(stored), size, &[word, NONE]);
            if !is_cube {
                sink.keep(Op::Fetch(image), ty, &[word, at, when(dim != Buffer, word)]);
            }
            let (place, sample, color) =
                (sink.any(Type::I32.vector((axes + layers).min(3))), when(is_multisample, word), sink.any(ty));
            sink.keep(Op::ImageLoad(stored), ty, &[guard, word, place, sample]);
            sink.keep(Op::ImageStore(stored), Type::Void, &[guard, word, place, sample, color]);
            for op in [AtomicOp::Sub, AtomicOp::SMin, AtomicOp::UMax, AtomicOp::CompareExchange] {
                let args = [guard, word, place, sample, word, when(op == AtomicOp::CompareExchange, word)];
                (texel != Texel::Float).then(|| sink.keep(Op::ImageAtomic(stored, op), Type::I32, &args));
            }
            if !has_levels {
                is_multisample.then(|| sink.keep(Op::ImageSamples(image), Type::I32, &[word]));
                continue;
            }
            sink.keep(Op::ImageLevels(image), Type::I32, &[word]);
            sink.keep(Op::QueryLod(image, sampler), Type::F32x2, &[word, word, slope]);
            for (compare, offset) in [(NONE, NONE), (NONE, offset), (float, NONE), (float, offset)] {
                if compare != NONE && (dim == D3 || texel != Texel::Float) {
                    continue;
                }
                for (bias, lod, slope) in
                    [(NONE, NONE, NONE), (float, NONE, NONE), (NONE, float, NONE), (NONE, NONE, slope)]
                {
                    for min_lod in [NONE, when(lod == NONE, float)] {
                        let args = [word, word, at, compare, offset, bias, lod, slope, slope, min_lod];
                        sink.keep(Op::Sample(image, sampler), if compare == NONE { ty } else { Type::F32 }, &args);
                    }
                }
                if axes == 2 || is_cube {
                    sink.keep(Op::Gather(image, sampler, 2), ty, &[word, word, at, compare, offset]);
                }
            }
        }
    }
    sink.check(&Target::default());
}

#[test]
fn vertex_and_pixel_stages() {
    use Builtin::*;
    let mut sink = Sink::new(Stage::Vertex, &[]);
    sink.builtins(false, NONE, &[VertexIndex, InstanceIndex, BaseVertex, BaseInstance]);
    sink.builtins(true, NONE, &[PointSize, ClipDistance, CullDistance, Layer, ViewportIndex]);
    sink.io(Io::Builtin(Position), true, NONE, 4);
    sink.varying(VaryingDecl { scalar: Texel::Sint, ..VaryingDecl::new(false, 0) }, NONE);
    sink.varying(VaryingDecl { component: 2, components: 2, ..VaryingDecl::new(true, 1) }, NONE);
    sink.b.interface_mut().varyings.push(VaryingDecl::new(true, 2));
    sink.b.interface_mut().varyings.push(VaryingDecl::new(false, 3));
    assert_eq!(interface(&sink.check(&Target::default())[0]).len(), 4);

    for target in [Target::default(), without(&[Feature::Demote])] {
        let mut sink = Sink::new(Stage::Pixel, &[Mode::DepthGreater]);
        sink.builtins(false, NONE, &[FragCoord, PointCoord, FrontFacing, SampleId, SamplePosition, SampleMask]);
        sink.builtins(false, NONE, &[Layer, ViewportIndex, PrimitiveId, ClipDistance, BaryCoord, BaryCoordNoPersp]);
        sink.builtins(true, NONE, &[FragDepth, FragStencilRef, SampleMask]);
        let input = |location| VaryingDecl::new(false, location);
        let smooth = sink.varying(VaryingDecl { sampling: Sampling::Centroid, ..input(0) }, NONE);
        sink.varying(
            VaryingDecl { interpolation: Interpolation::Linear, sampling: Sampling::Sample, ..input(1) },
            NONE,
        );
        sink.varying(VaryingDecl { scalar: Texel::Uint, components: 1, ..input(2) }, NONE);
        sink.varying(VaryingDecl { interpolation: Interpolation::PerVertex, vertices: 3, ..input(3) }, Value::ZERO);
        (0..2).for_each(|index| _ = sink.varying(VaryingDecl { index, ..VaryingDecl::new(true, 0) }, NONE));
        let (word, pair, guard) = (sink.any(Type::I32), sink.any(Type::F32x2), sink.any(Type::Bool));
        sink.keep(Op::InputAtCentroid(smooth, 1), Type::F32, &[]);
        sink.keep(Op::InputAtSample(smooth, 2), Type::F32, &[word]);
        sink.keep(Op::InputAtOffset(smooth, 3), Type::F32, &[pair]);
        sink.keep(Op::BuiltinAtCentroid(BaryCoord, 1), Type::F32, &[]);
        sink.keep(Op::BuiltinAtOffset(BaryCoord, 1), Type::F32, &[pair]);
        for (fine, guard) in [(true, guard), (false, Value::TRUE)] {
            [Op::Ddx(fine), Op::Ddy(fine)].into_iter().for_each(|op| sink.keep(op, Type::F32, &[word]));
            sink.keep(Op::IsHelper, Type::Bool, &[]);
            sink.keep(Op::Discard, Type::Void, &[guard]);
        }
        sink.check(&target);
    }
}

#[test]
fn geometry_and_tessellation_stages() {
    use Builtin::*;
    let arrayed = |output, vertices| VaryingDecl { vertices, ..VaryingDecl::new(output, 0) };
    let patch = |output| VaryingDecl { patch: true, ..VaryingDecl::new(output, 1) };

    let modes = [Mode::Triangles, Mode::Invocations(2), Mode::OutputPoints, Mode::OutputVertices(4)];
    let mut sink = Sink::new(Stage::Geometry, &modes);
    let vertex = sink.any(Type::I32);
    sink.builtins(false, vertex, &[Position]);
    sink.builtins(false, NONE, &[PrimitiveId, InvocationId]);
    sink.builtins(true, NONE, &[Position, PrimitiveId, Layer, ViewportIndex]);
    sink.varying(arrayed(false, 3), vertex);
    sink.varying(VaryingDecl::new(true, 0), NONE);
    [Op::EmitVertex(0), Op::EndPrimitive(1)].into_iter().for_each(|op| sink.keep(op, Type::Void, &[Value::TRUE]));
    sink.check(&Target::default());

    let modes = [Mode::OutputVertices(4), Mode::Quads, Mode::SpacingFractionalOdd, Mode::VertexOrderCw];
    let mut sink = Sink::new(Stage::Hull, &modes);
    let own = sink.b.builtin(InvocationId, 0);
    [false, true].into_iter().for_each(|output| sink.builtins(output, own, &[Position]));
    sink.varying(arrayed(false, 32), own);
    let output = sink.varying(arrayed(true, 4), own);
    sink.keep(Op::Barrier, Type::Void, &[]);
    sink.keep(Op::LoadOutput(Io::Varying(output), 1), Type::F32, &[Value::TRUE, Value::ZERO]);
    sink.varying(patch(true), NONE);
    sink.builtins(true, NONE, &[TessLevelOuter, TessLevelInner]);
    sink.check(&Target::default());

    let mut sink = Sink::new(Stage::Domain, &[Mode::Quads]);
    sink.builtins(false, NONE, &[TessCoord, TessLevelOuter, PrimitiveId]);
    sink.builtins(false, Value::ZERO, &[Position]);
    sink.builtins(true, NONE, &[Position]);
    sink.varying(arrayed(false, 32), Value::ZERO);
    sink.varying(patch(false), NONE);
    sink.check(&Target::default());
}

#[test]
fn only_what_is_used_is_declared_or_required() {
    let build = |keeps_double: bool| {
        let mut sink = Sink::new(Stage::Compute, &[]);
        sink.b.interface_mut().memories.push(MemoryDecl::Uniform { binding: binding(1), words: 4 });
        let word = sink.any(Type::I32);
        let double = sink.b.typed(Op::UToF, Type::F64, word);
        if keeps_double {
            sink.keep(Op::FNarrow, Type::F32, &[double])
        } else {
            sink.keep(Op::Not, Type::I32, &[word])
        }
        sink
    };
    let bare = without(Feature::ALL);
    for module in build(false).check(&bare) {
        let capabilities: Vec<_> =
            module.capabilities.iter().map(|line| line.operands[0].unwrap_capability()).collect();
        assert_eq!((capabilities, interface(&module).len()), (vec![Capability::Shader], 1));
    }
    let error = crate::back::spirv::emit(&build(true).b.finish(), &bare).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingFeature);
    assert!(error.to_string().contains("shaderFloat64"));
}

#[test]
fn float_literals_keep_their_bits() {
    // 7.038531e-26 is the float whose shortest decimal form changes when it is read by way of a double.
    let singles =
        [0x8000_0000, 1, 0x007f_ffff, 0x0080_0000, 0x7f7f_ffff, 0x3dcc_cccd, 0x15ae_43fd, 0xff80_0000, 0x7fc0_1234];
    let doubles = [0.1, -0.0, f64::MAX, f64::MIN_POSITIVE, 1.0 / 3.0, 1e22].map(f64::to_bits);
    let mut sink = Sink::new(Stage::Compute, &[]);
    for (ty, bits) in singles.map(|bits| (Type::F32, bits)).into_iter().chain(doubles.map(|bits| (Type::F64, bits))) {
        let args = [sink.any(ty), sink.b.bits(ty, bits)];
        sink.keep(Op::FMul, ty, &args);
    }
    for module in sink.check(&Target::default()) {
        let constants = module.types_global_values.iter().filter(|line| line.class.opcode == Spv::Constant);
        let constants: Vec<_> = constants.map(|line| line.operands[0].clone()).collect();
        let expected = singles
            .map(|bits| Operand::LiteralBit32(bits as u32))
            .into_iter()
            .chain(doubles.map(Operand::LiteralBit64));
        expected.for_each(|bits| assert!(constants.contains(&bits), "{bits:x?}"));
    }
}
