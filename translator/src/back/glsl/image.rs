//! Images, texel buffers and samplers.

use rspirv::spirv::{ImageFormat, ImageOperands, Op as Spv};

use super::Writer;
use super::expression::{Expr, Kind, Ty};
use super::listing::Condition;
use super::memory::qualify;
use super::preamble::Section;
use super::survey::whole;
use super::values::Held;
use crate::back::not_lowered;
use crate::back::usage::constant_components;
use crate::error::{Error, Result};
use crate::ir::{AtomicOp, Image, ImageDecl, Op, SampleArgs, Sampler, TexelArgs, Value};
use crate::{ImageDim, Stage};

impl Writer<'_> {
    /// `args` lacks the guard.
    pub fn access_image(&mut self, value: Value, image: Image, args: &[Value]) -> Result<Expr> {
        let (op, ImageDecl { storage, .. }) = (self.program.op_of(value), self.interface.images[image]);
        let (kind, count) = (self.texel_kind(image), self.program.ty(value).components());
        if op.has_effect() {
            args.iter().for_each(|&arg| self.settle(arg));
        }
        // glslang may branch for these, and a sampled image must be used in the block that makes it.
        for &arg in args.iter().filter(|_| matches!(op, Op::Sample(..) | Op::Gather(..) | Op::QueryLod(..))) {
            let branches = |text: &str| ["?", "&&", "||"].iter().any(|operator| text.contains(operator));
            if matches!(&self.held[whole(self.program, arg)], Held::Waiting(waiting) if branches(&waiting.0.text)) {
                self.force(arg);
            }
        }
        let (name, ty) = match op {
            Op::Sample(_, sampler) => return self.sample(image, sampler, args),
            Op::Gather(_, sampler, component) => {
                let SampleArgs { coordinates, compare, offset, .. } = SampleArgs::of(args);
                let mut operands =
                    vec![self.combined(image, sampler, compare != Value::NONE, args), self.float(coordinates)];
                operands.extend(compare.present().map(|compare| self.float(compare)));
                operands.extend(offset.present().map(|offset| self.offset(offset)));
                let channel = (component != 0 && compare == Value::NONE)
                    .then(|| Expr::literal(Kind::Int.into(), component.into()));
                let name = if offset == Value::NONE { "textureGather" } else { "textureGatherOffset" };
                return self.read_image(image, name, operands, channel, kind.vector(4));
            }
            Op::QueryLod(_, sampler) => {
                let operands =
                    [self.combined(image, sampler, false, args), self.float(SampleArgs::of(args).coordinates)];
                return Ok(Expr::call("textureQueryLod", &operands, Kind::Float.vector(2)));
            }
            Op::ImageStore(_) => {
                let mut operands = self.texel_place(image, &args[..3]);
                let texel = self.read(TexelArgs::of(args).value, kind);
                operands.push(if kind == Kind::Ulong {
                    Expr::call("u64vec4", &[texel], kind.vector(4))
                } else {
                    texel
                });
                return Ok(Expr::call("imageStore", &operands, Kind::Void));
            }
            Op::ImageAtomic(_, atomic) => return self.image_atomic(image, atomic, args).ok_or_else(|| not_lowered(op)),
            Op::Fetch(_) => ("texelFetch", kind.vector(4)),
            Op::ImageLoad(_) if kind == Kind::Ulong => {
                let texel = Expr::call("imageLoad", &self.texel_place(image, args), kind.vector(4));
                return Ok(Expr::atom(texel.text + ".x", kind));
            }
            Op::ImageLoad(_) => ("imageLoad", kind.vector(4)),
            Op::ImageSize(_) => (if storage.is_some() { "imageSize" } else { "textureSize" }, Kind::Int.vector(count)),
            Op::ImageLevels(_) => ("textureQueryLevels", Kind::Int.into()),
            Op::ImageSamples(_) => {
                (if storage.is_some() { "imageSamples" } else { "textureSamples" }, Kind::Int.into())
            }
            _ => return Err(not_lowered(op)),
        };
        if storage.is_none() {
            self.preamble.extension("GL_EXT_samplerless_texture_functions");
        }
        let operands = self.texel_place(image, args);
        if matches!(op, Op::Fetch(_) | Op::ImageLoad(_)) {
            self.read_image(image, name, operands, None, ty)
        } else {
            Ok(Expr::call(name, &operands, ty))
        }
    }

    /// Calls the function `name`, or for a residency probe its sparse form, which takes the texel's place before `last`.
    fn read_image(
        &mut self,
        image: Image,
        name: &str,
        mut operands: Vec<Expr>,
        last: Option<Expr>,
        ty: Ty,
    ) -> Result<Expr> {
        if !self.interface.residency_probes.contains(&image) {
            operands.extend(last);
            return Ok(Expr::call(name, &operands, ty));
        }
        if matches!(self.interface.images[image].dim, ImageDim::Buffer | ImageDim::D1 | ImageDim::D1Array) {
            return Err(no_sparse_form());
        }
        let unused = format!("unused_{ty}");
        self.preamble.line(Section::Arrays, format!("{ty} {unused};"));
        operands.extend([Expr::atom(unused, ty)].into_iter().chain(last));
        let (first, rest) = name.trim_end_matches("ARB").split_at(1);
        let code = Expr::call(format_args!("sparse{}{rest}ARB", first.to_uppercase()), &operands, Kind::Int);
        Ok(Expr::atom(format!("{ty}(!sparseTexelsResidentARB({code}))"), ty))
    }

    fn texel_kind(&self, image: Image) -> Kind {
        let declaration = &self.interface.images[image];
        if declaration.has_longs() { Kind::Ulong } else { declaration.texel.into() }
    }

    /// The image, and then its coordinates, level or sample, as far as `args` has them.
    fn texel_place(&mut self, image: Image, args: &[Value]) -> Vec<Expr> {
        let mut operands = vec![self.image(image, args[0])];
        operands.extend(args[1..].iter().filter_map(|arg| arg.present()).map(|arg| self.signed(arg)));
        operands
    }

    fn image_atomic(&mut self, image: Image, op: AtomicOp, args: &[Value]) -> Option<Expr> {
        let kind = self.texel_kind(image);
        let (stored, place) = (kind.into(), &args[..3]);
        let (function, compared) = match (op, kind) {
            (AtomicOp::SMin, Kind::Uint) => ("min", Kind::Int),
            (AtomicOp::SMax, Kind::Uint) => ("max", Kind::Int),
            (AtomicOp::SMin, Kind::Ulong) => ("min", Kind::Long),
            (AtomicOp::SMax, Kind::Ulong) => ("max", Kind::Long),
            (AtomicOp::UMin, Kind::Int) => ("min", Kind::Uint),
            (AtomicOp::UMax, Kind::Int) => ("max", Kind::Uint),
            _ => {
                let place = self.texel_place(image, place);
                return self.atomic("imageAtomic", op, place, stored, &args[3..]);
            }
        };
        // GLSL takes the sign from the image's type, so the other one takes a loop.
        args.iter().for_each(|&arg| self.force(arg));
        let (seen, guess) = (self.listing.variable(stored), self.listing.variable(stored));
        let (seen_name, guess_name) = (self.listing.name(seen), self.listing.name(guess));
        let both = [guess_name.clone().cast(compared.into()), self.read(TexelArgs::of(args).value, compared)];
        let mut operands = self.texel_place(image, place);
        operands.extend([guess_name.clone(), Expr::call(function, &both, compared).cast(stored)]);
        self.reads.variables.extend([seen, guess]);
        self.listing.assign(seen, Expr::loose_literal(stored, 0), &self.reads);
        self.listing.open_loop();
        self.listing.assign(guess, seen_name.clone(), &self.reads);
        self.listing.assign(seen, Expr::call("imageAtomicCompSwap", &operands, stored), &self.reads);
        let test = Expr::comparison(seen_name.clone(), "==", "!=", guess_name);
        self.listing.open_if(Condition { test, reads: self.reads.clone() }, true);
        self.listing.add_break();
        self.listing.close();
        self.listing.close();
        Some(seen_name)
    }

    fn sample(&mut self, image: Image, sampler: Sampler, args: &[Value]) -> Result<Expr> {
        use ImageDim::*;
        let ImageDecl { dim, texel, .. } = self.interface.images[image];
        let SampleArgs { coordinates, compare, offset, bias, lod, ddx, ddy, min_lod, .. } = SampleArgs::of(args);
        let [compare, bias, mut lod, ddx, ddy, min_lod] =
            [compare, bias, lod, ddx, ddy, min_lod].map(|arg| arg.present().map(|arg| self.float(arg)));
        if lod.is_none() && ddx.is_none() && self.interface.stage != Stage::Pixel {
            lod = Some(Expr::literal(Kind::Float.into(), 0));
        }
        let is_explicit = lod.is_some() || ddx.is_some();
        let (bias, min_lod) = (bias.filter(|_| !is_explicit), min_lod.filter(|_| lod.is_none()));
        let offset = offset.present().map(|offset| self.offset(offset));
        let (combined, coordinates) = (self.combined(image, sampler, compare.is_some(), args), self.float(coordinates));
        let ty = if compare.is_some() { Kind::Float.into() } else { Kind::from(texel).vector(4) };

        let in_glsl = match dim {
            _ if compare.is_none() => true,
            D2Array => lod.is_none() && bias.is_none(),
            Cube => lod.is_none(),
            CubeArray => !is_explicit && bias.is_none(),
            _ => true,
        };
        if let Some(compare) = compare.clone().filter(|_| !in_glsl) {
            let optional = [
                ("Bias", ImageOperands::BIAS, bias),
                ("Lod", ImageOperands::LOD, lod),
                ("Grad", ImageOperands::GRAD, ddx),
                ("", ImageOperands::GRAD, ddy),
                ("Offset", ImageOperands::CONST_OFFSET, offset),
                ("Clamp", ImageOperands::MIN_LOD, min_lod),
            ];
            if self.interface.residency_probes.contains(&image) {
                return Err(no_sparse_form());
            }
            return Ok(self.sample_by_instruction(dim, is_explicit, [combined, coordinates, compare], optional));
        }
        let name = qualify([
            (true, "texture"),
            (lod.is_some(), "Lod"),
            (ddx.is_some(), "Grad"),
            (offset.is_some(), "Offset"),
            (min_lod.is_some(), "ClampARB"),
        ]);
        let place = match (compare, dim) {
            (None, _) => vec![coordinates],
            (Some(compare), CubeArray) => vec![coordinates, compare],
            (Some(compare), D1) => {
                vec![Expr::construct(Kind::Float.vector(3), &[coordinates, Expr::literal(ty, 0), compare])]
            }
            (Some(compare), _) => {
                vec![Expr::construct(Kind::Float.vector(coordinates.ty.components + 1), &[coordinates, compare])]
            }
        };
        let optional = [lod, ddx, ddy, offset, min_lod].into_iter().flatten();
        self.read_image(image, &name, [combined].into_iter().chain(place).chain(optional).collect(), bias, ty)
    }

    /// A depth comparison that GLSL has no function for.
    fn sample_by_instruction(
        &mut self,
        dim: ImageDim,
        is_explicit: bool,
        required: [Expr; 3],
        optional: [(&str, ImageOperands, Option<Expr>); 6],
    ) -> Expr {
        let (mut name, mut mask, mut operands) = (String::from("textureCompare"), ImageOperands::NONE, Vec::new());
        for (word, bit, operand) in optional.into_iter().filter_map(|(word, bit, operand)| Some((word, bit, operand?)))
        {
            name += word;
            mask |= bit;
            operands.push(operand);
        }
        let rest: String = operands.iter().map(|operand| format!(", {}", operand.ty)).collect();
        let (shape, place) = (shape_name(dim), required[1].ty);
        let signature = format!("float {name}(sampler{shape}Shadow, {place}, float, spirv_literal int{rest})");
        let op = if is_explicit { Spv::ImageSampleDrefExplicitLod } else { Spv::ImageSampleDrefImplicitLod };
        self.preamble.instruction(op, &signature);
        let mask = Expr::literal(Kind::Int.into(), mask.bits().into());
        Expr::call(name, &[&required[..], &[mask], &operands].concat(), Kind::Float)
    }

    /// An offset, which must be a constant expression where it is a constant.
    fn offset(&mut self, offset: Value) -> Expr {
        let Some(components) = constant_components(self.program, offset) else { return self.signed(offset) };
        let parts: Vec<_> = components.iter().map(|&word| Expr::literal(Kind::Int.into(), word.into())).collect();
        if let [only] = &parts[..] { only.clone() } else { Expr::construct(Kind::Int.vector(parts.len()), &parts) }
    }

    /// An image joined with a sampler. `args` starts with the descriptor of each.
    fn combined(&mut self, image: Image, sampler: Sampler, compares: bool, args: &[Value]) -> Expr {
        let elements = SampleArgs::of(args);
        let (usage, binding) = (&self.plan.usage, self.interface.samplers[sampler].binding);
        let name = self.resource_name("smp", binding);
        self.declare_descriptor(binding, &name, "", &format!("uniform sampler {name}"));
        let name = self.descriptor(name, binding, elements.sampler, usage.samplers[sampler].non_uniform);
        let ImageDecl { dim, texel, .. } = self.interface.images[image];
        let ty =
            format!("{}sampler{}{}", Kind::from(texel).prefix(), shape_name(dim), if compares { "Shadow" } else { "" });
        let combined = Expr::call(ty, &[self.image(image, elements.image), Expr::atom(name, Kind::Void)], Kind::Void);
        self.non_uniform(combined, usage.images[image].non_uniform || usage.samplers[sampler].non_uniform)
    }

    /// Declares the image and names it.
    fn image(&mut self, image: Image, descriptor: Value) -> Expr {
        let declaration = self.interface.images[image];
        let (usage, ImageDecl { binding, dim, storage, .. }) = (&self.plan.usage, declaration);
        let (short, long) = if storage.is_some() { ("img", "image") } else { ("tex", "texture") };
        let mut name = self.resource_name(short, binding);
        // One binding may be declared as several types.
        let earlier = self
            .interface
            .images
            .iter()
            .filter(|&(other, decl)| {
                other < image && (decl.binding.set, decl.binding.binding) == (binding.set, binding.binding)
            })
            .count();
        if earlier > 0 {
            name += &format!("_{earlier}");
        }
        let sharing = usage.image_sharing(self.interface, image);
        let qualifiers = qualify([
            (true, sharing.qualifiers()),
            (storage.is_some() && usage.is_read_only_image(image, sharing), "readonly "),
            (storage.is_some() && !usage.images[image].access.read, "writeonly "),
        ]);
        let body = format!("{qualifiers}uniform {}{long}{} {name}", self.texel_kind(image).prefix(), shape_name(dim));
        self.declare_descriptor(binding, &name, &storage.map(format_qualifier).unwrap_or_default(), &body);
        Expr::atom(self.descriptor(name, binding, descriptor, usage.images[image].non_uniform), Kind::Void)
    }
}

fn no_sparse_form() -> Error {
    Error::unsupported("GLSL for the residency of this kind of read")
}

fn shape_name(dim: ImageDim) -> &'static str {
    match dim {
        ImageDim::Buffer => "Buffer",
        ImageDim::D1 => "1D",
        ImageDim::D1Array => "1DArray",
        ImageDim::D2 => "2D",
        ImageDim::D2Array => "2DArray",
        ImageDim::D2Multisample => "2DMS",
        ImageDim::D2MultisampleArray => "2DMSArray",
        ImageDim::D3 => "3D",
        ImageDim::Cube => "Cube",
        ImageDim::CubeArray => "CubeArray",
    }
}

/// The format's part of a layout, with its comma. GLSL's names are SPIR-V's, in other letters.
fn format_qualifier(format: ImageFormat) -> String {
    match format {
        ImageFormat::Unknown => String::new(),
        ImageFormat::R11fG11fB10f => ", r11f_g11f_b10f".into(),
        _ => format!(", {format:?}").to_lowercase().replace("snorm", "_snorm").replace("10a2", "10_a2"),
    }
}
