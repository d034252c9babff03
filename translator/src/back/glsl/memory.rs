//! Buffers, shared and private memory, tables and device addresses.
//!
//! A buffer is declared once for each type that it is accessed as, so that accesses need no casts.
//! The suffix of the name tells which: `buf2` is words, `buf2f` floats, and `buf2f4` vectors of four.
//! Where vectors may be unaligned, the function `buf2f_vec4` loads one a word at a time.

use rspirv::spirv::Scope;

use super::Writer;
use super::expression::{Expr, Kind, Ty, component_name};
use super::helpers::Helper;
use super::preamble::Section;
use super::survey::stored_parts;
use crate::back::not_lowered;
use crate::back::usage::{Sharing, View, words_of};
use crate::error::Result;
use crate::ir::{Align, AtomicOp, Binding, Handle, Label, Memory, MemoryDecl, Op, Value};

/// The element of an array: a view, with `Uint`, `Ulong` or `Float` components.
#[derive(Clone, Copy)]
struct Element {
    view: View,
    ty: Ty,
}

impl Element {
    fn new(view: View, float: bool) -> Self {
        let kind = if float { Kind::Float } else { Kind::Uint };
        let ty = if view == View::Long { Kind::Ulong.into() } else { kind.vector((view.bytes() as usize / 4).max(1)) };
        Self { view, ty }
    }

    fn type_name(self) -> String {
        if self.view.bytes() < 4 { format!("uint{}_t", self.view.bytes() * 8) } else { self.ty.to_string() }
    }

    fn suffix(self) -> String {
        let suffix = match (self.view, self.ty.kind, self.ty.components) {
            (View::Byte | View::Half | View::Long, ..) => format!("u{}", self.view.bytes() * 8),
            (_, Kind::Float, 1) => "f".into(),
            (_, Kind::Float, count) => format!("f{count}"),
            (_, _, 1) => String::new(),
            (_, _, count) => format!("u{count}"),
        };
        if self.view == View::CoherentWord { suffix + "_coherent" } else { suffix }
    }
}

impl Sharing {
    pub(super) fn qualifiers(self) -> &'static str {
        match self {
            Self::Private => "",
            Self::Coherent => "coherent ",
            // It implies `coherent`, which glslang would otherwise declare twice.
            Self::Volatile => "volatile ",
        }
    }
}

impl<'a> Writer<'a> {
    /// `args` lacks the guard.
    pub fn access_memory(&mut self, value: Value, memory: Memory, args: &[Value]) -> Result<Option<Expr>> {
        let (op, ty) = (self.program.op_of(value), self.program.ty(value));
        Ok(Some(match op {
            Op::Load(_, align) | Op::LoadConstant(_, align) => {
                let is_float = !ty.is_64_bit() && self.survey.wants_float(value).unwrap_or(ty.is_float());
                let kind = if is_float { Kind::Float } else { Kind::Uint };
                self.load(memory, align, kind.vector(words_of(ty)), args)
            }
            Op::Store(_, align) => return Ok(self.store(memory, align, args, stored_parts(self.plan, value))),
            Op::StoreNarrow(_, bits) => {
                let element = Element::new(View::of_narrow_store(bits), false);
                self.settle(args[2]);
                let place = self.place(memory, element, args, element.view.bytes());
                Expr::atom(format!("{place} = {}({})", element.type_name(), self.unsigned(args[2])), Kind::Void)
            }
            Op::Atomic(_, atomic) => {
                args[2..].iter().for_each(|&arg| self.settle(arg));
                let element = Element::new(View::of_atomic(ty), false);
                let place = self.place(memory, element, args, element.view.bytes() / 4);
                let helper = match atomic {
                    AtomicOp::SMin => Helper::AtomicMin(element.ty.kind),
                    AtomicOp::SMax => Helper::AtomicMax(element.ty.kind),
                    _ => {
                        return self
                            .atomic("atomic", atomic, vec![place], element.ty, &args[2..])
                            .map(Some)
                            .ok_or_else(|| not_lowered(op));
                    }
                };
                let is_shared = matches!(self.interface.memories[memory], MemoryDecl::Shared { .. });
                let scope = if is_shared { Scope::Workgroup } else { Scope::Device };
                let [scope, relaxed] = [scope as u64, 0].map(|word| Expr::literal(Kind::Uint.into(), word));
                let operands = [place, scope, relaxed, self.unsigned(args[2])];
                Expr::call(self.preamble.helper(helper), &operands, element.ty)
            }
            Op::BufferWords(_) => {
                Expr::atom(self.array(memory, Element::new(View::Word, false), args[0]) + ".length()", Kind::Int)
            }
            _ => return Err(not_lowered(op)),
        }))
    }

    /// The call of an atomic function whose name starts with `family`. `values` are the IR's two.
    pub fn atomic(
        &mut self,
        family: &str,
        op: AtomicOp,
        mut operands: Vec<Expr>,
        ty: Ty,
        values: &[Value],
    ) -> Option<Expr> {
        let name = match op {
            AtomicOp::Add | AtomicOp::Sub => "Add",
            AtomicOp::SMin | AtomicOp::UMin => "Min",
            AtomicOp::SMax | AtomicOp::UMax => "Max",
            AtomicOp::And => "And",
            AtomicOp::Or => "Or",
            AtomicOp::Xor => "Xor",
            AtomicOp::Exchange => "Exchange",
            AtomicOp::CompareExchange => "CompSwap",
            _ => return None,
        };
        operands.extend(values[1].present().map(|other| self.exactly(other, ty)));
        let value = self.exactly(values[0], ty);
        operands.push(if op == AtomicOp::Sub { Expr::unary('-', value) } else { value });
        Some(Expr::call(format_args!("{family}{name}"), &operands, ty))
    }

    /// Reads the words of `wanted`, as floats if it is one and the memory can hold them.
    pub fn load(&mut self, memory: Memory, align: Align, wanted: Ty, args: &[Value]) -> Expr {
        let (declaration, element) = (&self.interface.memories[memory], self.element(memory, align, wanted));
        let is_one_array = match declaration {
            MemoryDecl::Uniform { .. } | MemoryDecl::Device => false,
            _ => declaration.binding().is_none_or(|binding| binding.count == 1),
        };
        if is_one_array && element.view.is_words() && wanted.components > 1 {
            let (array, ty) = (self.array(memory, element, args[0]), element.ty.kind.vector(wanted.components));
            let more: String = (1..ty.components).map(|word| format!(", {array}[i + {word}]")).collect();
            self.preamble
                .line(Section::Functions, format!("{ty} {array}_{ty}(uint i) {{ return {ty}({array}[i]{more}); }}"));
            return Expr::call(format_args!("{array}_{ty}"), &[self.index(args[1])], ty);
        }
        let mut places = self.places(memory, align, wanted, args);
        let ty = places[0].ty.kind.vector(wanted.components);
        if places.len() == 1 { places.swap_remove(0) } else { Expr::construct(ty, &places) }
    }

    /// A word of a uniform buffer that has a name, as a member of that name.
    pub fn named_word(&mut self, value: Value, memory: Memory) -> Option<Expr> {
        let binding = self.interface.memories[memory].binding().filter(|binding| binding.count == 1)?;
        let (label, word) = (self.label(binding)?, self.program.constant(self.program.args(value)[1])?);
        let name = label.words.get(word as usize)?;
        let kind = if self.survey.wants_float(value) == Some(true) { Kind::Float } else { Kind::Uint };
        Some(Expr::atom(name, self.preamble.member(binding, &label.name, word as u32, name, kind)))
    }

    /// `parts` are the components of the value, if they are stored one by one.
    fn store(&mut self, memory: Memory, align: Align, args: &[Value], parts: Option<&[Value]>) -> Option<Expr> {
        let (value, declared) = (args[2], self.program.ty(args[2]));
        let sources = parts.unwrap_or(&args[2..]);
        let kind = sources
            .iter()
            .find_map(|&source| self.kind(source))
            .filter(|&kind| kind == Kind::Float)
            .unwrap_or(Kind::Uint);
        let places = self.places(memory, align, kind.vector(words_of(declared)), args);
        if let [place] = &places[..] {
            // Arrays of floats are `precise`.
            if place.ty.kind != Kind::Float {
                self.settle(value);
            }
            return Some(Expr::atom(format!("{place} = {}", self.loosely(value, place.ty)), Kind::Void));
        }
        // A load must not move past the store of an earlier word.
        sources.iter().for_each(|&source| self.force(source));
        for (component, place) in places.iter().enumerate() {
            let word = match parts {
                Some(parts) => self.loosely(parts[component], place.ty),
                None if declared.is_64_bit() => self.exactly(value, Kind::Uint.vector(2)).component(component),
                None => self.natural(value).component(component),
            };
            self.listing.add(format!("{place} = {}", word.cast_loosely(place.ty)), &self.reads);
        }
        None
    }

    /// What an access of type `ty` sees the memory as an array of.
    fn element(&self, memory: Memory, align: Align, ty: Ty) -> Element {
        let declaration = &self.interface.memories[memory];
        let has_views = declaration.binding().is_some() || *declaration == MemoryDecl::Device;
        let float = if has_views { ty.kind == Kind::Float } else { self.survey.holds_floats(memory) };
        // A program may have only one block of push constants.
        let float = float && declaration.binding() != Some(Binding::PUSH_CONSTANTS);
        Element::new(self.plan.usage.view(self.interface, memory, align, ty.components), float)
    }

    /// The one place that an access of type `ty` names, or one for each of its words.
    fn places(&mut self, memory: Memory, align: Align, ty: Ty, args: &[Value]) -> Vec<Expr> {
        let (declaration, words) = (&self.interface.memories[memory], ty.components as u32);
        let element = self.element(memory, align, ty);
        if *declaration == MemoryDecl::Device {
            return vec![self.place(memory, Element { ty: element.ty.kind.vector(ty.components), ..element }, args, 1)];
        }
        if !element.view.is_words() {
            return vec![self.place(memory, element, args, words)];
        }
        let is_uniform = matches!(declaration, MemoryDecl::Uniform { .. });
        let repeats = words > 1 || is_uniform;
        if repeats {
            self.force(args[0]);
        }
        let array = self.array(
            memory,
            if is_uniform { Element::new(View::Quad, element.ty.kind == Kind::Float) } else { element },
            args[0],
        );
        let first = self.program.constant(args[1]);
        let number = |number: u32| Expr::literal(Kind::Int.into(), number.into());
        let word = |word: u32| {
            let index = if repeats { self.index_plus(args[1], word) } else { self.index(args[1]) };
            let text = match (first.map(|first| first as usize + word as usize), is_uniform) {
                (Some(index), false) => format!("{array}[{index}]"),
                (Some(index), true) => format!("{array}[{}].{}", index / 4, component_name(index)),
                (None, false) => format!("{array}[{index}]"),
                (None, true) => {
                    let [vector, part] =
                        [(">>", 2), ("&", 3)].map(|(op, by)| Expr::binary(index.clone(), op, number(by), Kind::Uint));
                    format!("{array}[{vector}][{part}]")
                }
            };
            Expr::atom(text, element.ty)
        };
        (0..words).map(word).collect()
    }

    /// One element. `scale` is how many units of the operation's index make one.
    fn place(&mut self, memory: Memory, element: Element, args: &[Value], scale: u32) -> Expr {
        args[..2].iter().for_each(|&arg| self.settle(arg));
        if self.interface.memories[memory] == MemoryDecl::Device {
            let (name, ty, align) =
                (format!("Memory{}", element.suffix().to_uppercase()), element.type_name(), element.view.bytes());
            let sharing = self.plan.usage.sharing(self.interface, memory, element.view);
            self.preamble.declare(Section::Arrays, 0, &name, || {
                let precise = if element.ty.kind == Kind::Float { "precise " } else { "" };
                let member = format!("{}{precise}{ty} at;", sharing.qualifiers());
                format!("layout(buffer_reference, buffer_reference_align = {align}) buffer {name} {{ {member} }};")
            });
            self.preamble.extension("GL_EXT_buffer_reference");
            let address = self.vector(Kind::Uint.vector(2), &[args[1], args[0]]);
            let address = if self.plan.usage.long_addresses { address.cast(Kind::Ulong.into()) } else { address };
            return Expr::atom(format!("{name}({address}).at"), element.ty);
        }
        let index = match self.program.constant(args[1]) {
            Some(index) => (index as u32 / scale).to_string(),
            None if scale == 1 => self.int(args[1]).text,
            None => {
                Expr::binary(
                    self.unsigned(args[1]),
                    ">>",
                    Expr::literal(Kind::Int.into(), scale.ilog2().into()),
                    Kind::Uint,
                )
                .text
            }
        };
        Expr::atom(format!("{}[{index}]", self.array(memory, element, args[0])), element.ty)
    }

    /// Declares the array and names it. `descriptor` picks from an array of buffers.
    fn array(&mut self, memory: Memory, element: Element, descriptor: Value) -> String {
        let (usage, declaration) = (&self.plan.usage, &self.interface.memories[memory]);
        let is_precise = element.ty.kind == Kind::Float && usage.memories[memory].access.write;
        let ty = format!("{}{}", if is_precise { "precise " } else { "" }, element.type_name());
        let length = declaration.words().map(|words| element.view.length(words).to_string());
        let length = length.unwrap_or_default();
        let (binding, mut name, qualifiers) = match *declaration {
            MemoryDecl::Storage { binding, .. } => {
                let sharing = usage.sharing(self.interface, memory, element.view);
                let is_read_only = usage.is_read_only(memory, sharing);
                let qualifiers = [(true, sharing.qualifiers()), (is_read_only, "readonly "), (true, "buffer")];
                (binding, self.resource_name("buf", binding) + &element.suffix(), qualify(qualifiers))
            }
            MemoryDecl::Uniform { binding, .. } => {
                let suffix = if element.ty.kind == Kind::Float { "f" } else { "" };
                (binding, self.resource_name("uniforms", binding) + suffix, "uniform".into())
            }
            _ => return self.own_array(memory, element, &format!("{ty} {{}}[{length}]")),
        };
        // One binding may be declared for several uses.
        let shares = |&(other, decl): &(Memory, &MemoryDecl)| {
            other < memory && decl.binding().is_some_and(|its| (its.set, its.binding) == (binding.set, binding.binding))
        };
        if let earlier @ 1.. = self.interface.memories.iter().filter(shares).count() {
            name += &format!("_{earlier}");
        }
        let block = format!("{name}_block");
        let body = match binding.count {
            1 => format!("{qualifiers} {block} {{ {ty} {name}[{length}]; }}"),
            _ => format!("{qualifiers} {block} {{ {ty} at[{length}]; }} {name}"),
        };
        self.declare_descriptor(binding, &name, "", &body);
        let chosen = self.descriptor(name, binding, descriptor, usage.memories[memory].non_uniform);
        if binding.count == 1 { chosen } else { chosen + ".at" }
    }

    /// The same for a memory that no descriptor binds. `pattern` is its declarator, with `{}` for the name.
    fn own_array(&mut self, memory: Memory, element: Element, pattern: &str) -> String {
        let declaration = &self.interface.memories[memory];
        let is_alike = |other: &MemoryDecl| std::mem::discriminant(other) == std::mem::discriminant(declaration);
        let alike = self.interface.memories.iter().filter(|&(other, decl)| other < memory && is_alike(decl)).count();
        let role = match declaration {
            MemoryDecl::Shared { .. } => "lds",
            MemoryDecl::Private { .. } => "scratch",
            _ => "table",
        };
        let name = format!("{role}{alike}{}", if element.view == View::Long { "u64" } else { "" });
        let offset = self.plan.usage.shared_offset(self.interface, memory);
        self.preamble.declare(Section::Arrays, memory.index() as u64, &name, || {
            let declarator = pattern.replace("{}", &name);
            match (declaration, offset) {
                (MemoryDecl::Shared { .. }, Some(offset)) => {
                    format!("shared {} {{ layout(offset = {offset}) {declarator}; }};", name.to_uppercase())
                }
                (MemoryDecl::Shared { .. }, None) => format!("shared {declarator};"),
                (MemoryDecl::Constant(table), _) if !table.is_empty() => {
                    let row = |row: &[u32]| {
                        let words: Vec<_> =
                            row.iter().map(|&word| Expr::literal(element.ty, word.into()).text).collect();
                        format!("    {},\n", words.join(", "))
                    };
                    // A float that has no literal is made by a call, which glslang does not take for a constant.
                    let rows: String = table.chunks(8).map(row).collect();
                    format!("{}{declarator} = {{\n{rows}}};", if rows.contains('(') { "" } else { "const " })
                }
                // glslang makes a global that is declared `precise` a local of the first function to use it.
                _ => match declarator.strip_prefix("precise ") {
                    Some(plain) => format!("{plain};\nprecise {name};"),
                    None => format!("{declarator};"),
                },
            }
        });
        name
    }

    fn label(&self, binding: Binding) -> Option<&'a Label> {
        self.labels.iter().find(|label| (label.set, label.binding) == (binding.set, binding.binding))
    }

    /// The guest's name for a resource, or else its role and binding, with its set if there are several.
    pub fn resource_name(&self, role: &str, binding: Binding) -> String {
        match self.label(binding) {
            Some(label) => label.name.clone(),
            None if binding == Binding::PUSH_CONSTANTS => "pushed".into(),
            None if self.has_several_sets => format!("{role}{}_{}", binding.set, binding.binding),
            None => format!("{role}{}", binding.binding),
        }
    }

    /// `format` is empty, or more for the layout, with its comma.
    pub fn declare_descriptor(&mut self, binding: Binding, name: &str, format: &str, body: &str) {
        if binding == Binding::PUSH_CONSTANTS {
            return self.preamble.line(Section::Descriptors, format!("layout(push_constant) {body};"));
        }
        let Binding { set, binding, count } = binding;
        self.preamble.declare(Section::Descriptors, u64::from(set) << 32 | u64::from(binding), name, || {
            let length = match count {
                0 => "[]".into(),
                1 => String::new(),
                _ => format!("[{count}]"),
            };
            format!("layout(set = {set}, binding = {binding}{format}) {body}{length};")
        });
    }

    /// `name`, with the index of one descriptor if it is an array of them.
    pub fn descriptor(&mut self, name: String, binding: Binding, element: Value, non_uniform: bool) -> String {
        if binding.count == 1 {
            return name;
        }
        let index = self.index(element);
        format!("{name}[{}]", self.non_uniform(index, non_uniform && self.program.constant(element).is_none()))
    }

    pub fn non_uniform(&mut self, expr: Expr, non_uniform: bool) -> Expr {
        if !non_uniform {
            return expr;
        }
        self.preamble.extension("GL_EXT_nonuniform_qualifier");
        let ty = expr.ty;
        Expr::call("nonuniformEXT", &[expr], ty)
    }
}

/// The words whose conditions hold.
pub(super) fn qualify<const N: usize>(words: [(bool, &str); N]) -> String {
    words.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect()
}
