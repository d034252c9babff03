//! The text form of a program, for people and for tests.
//!
//! Blocks come in reverse post-order, and blocks and values are numbered as they appear, so that
//! equal programs print alike. Constants stand where they are used; `0x0*4` is a vector. The interface comes first, as lines of the form
//! `; name = value`, without the settings that have their defaults.

use std::fmt::{self, Display, Formatter};

use super::{Block, Cfg, Edge, Interface, Program, Table, Terminator, Type, Value};

struct Printer<'a> {
    program: &'a Program,
    cfg: Cfg,
    numbers: Table<Value, u32>,
    joins: Table<Block, Vec<Block>>,
}

/// Calls a macro with the names of an interface's settings, and those of its lists of declarations.
macro_rules! with_interface_fields {
    ($use:ident) => {
        $use! {
            wave_size, flow, keeps_quads, subgroup_sizes, workgroup_size, denormals32, denormals64, orders_zeros, modes,
            is_flattened, is_unrolled, borrowed_as_shared,
            overlaps, zero_outside, residency_probes, records, is_cut_short, needed_copies;
            memories, images, samplers, varyings
        }
    };
}
#[cfg(test)]
pub(super) use with_interface_fields;

impl Display for Interface {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        macro_rules! print {
            ($($setting:ident),*; $($list:ident),*) => {
                let (Self { stage, $($setting,)* $($list,)* }, default) = (self, Self::new(self.stage));
                writeln!(f, "; stage = {stage:?}")?;
                $(if *$setting != default.$setting {
                    writeln!(f, "; {} = {:?}", stringify!($setting), $setting)?;
                })*
                $($list.iter().try_for_each(|(handle, declaration)| writeln!(f, "; {handle:?} = {declaration:?}"))?;)*
            };
        }
        with_interface_fields!(print);
        Ok(())
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.interface.fmt(f)?;
        let cfg = Cfg::new(self);
        let mut numbers = Table::filled(self.value_count(), u32::MAX);
        let values =
            cfg.order.iter().flat_map(|&block| self.blocks[block].phis.iter().chain(&self.blocks[block].insts));
        for (number, &value) in (0..).zip(values.filter(|&&value| self.ty(value) != Type::Void)) {
            numbers[value] = number;
        }
        let mut joins = Table::filled(self.blocks.len(), Vec::new());
        for &[from, join] in self.joins.iter().filter(|&&[_, join]| !cfg.predecessors(join).is_empty()) {
            joins[from].push(join);
        }
        let printer = Printer { program: self, cfg, numbers, joins };
        printer.cfg.order.iter().try_for_each(|&block| printer.block(f, block))
    }
}

impl Printer<'_> {
    fn block(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let (program, data) = (self.program, &self.program.blocks[block]);
        writeln!(f, "b{}:", self.cfg.rank(block))?;
        for &value in data.phis.iter().chain(&data.insts) {
            write!(f, "  ")?;
            if program.ty(value) != Type::Void {
                write!(f, "v{}: {:?} = ", self.numbers[value], program.ty(value))?;
            }
            write!(f, "{}", format!("{:?}", program.op_of(value)).replace(' ', ""))?;
            for (position, &arg) in program.args(value).iter().enumerate() {
                write!(f, " {}", self.operand(arg, program.operand_type(value, position)))?;
            }
            writeln!(f)?;
        }
        for &join in &self.joins[block] {
            writeln!(f, "  join b{}", self.cfg.rank(join))?;
        }
        match &data.terminator {
            Terminator::Jump(edge) => writeln!(f, "  jump {}", self.edge(edge)),
            Terminator::Branch(condition, [first, second]) => {
                writeln!(
                    f,
                    "  branch {} {} {}",
                    self.operand(*condition, Type::Bool),
                    self.edge(first),
                    self.edge(second)
                )
            }
            Terminator::Return => writeln!(f, "  return"),
        }
    }

    fn edge(&self, edge: &Edge) -> String {
        let phis = &self.program.blocks[edge.to].phis;
        let args: Vec<_> =
            edge.args.iter().zip(phis).map(|(&arg, &phi)| self.operand(arg, self.program.ty(phi))).collect();
        let rank = self.cfg.rank(edge.to);
        if args.is_empty() { format!("b{rank}") } else { format!("b{rank}({})", args.join(",")) }
    }

    fn operand(&self, value: Value, ty: Type) -> String {
        let Some(bits) = self.program.constant(value) else { return format!("v{}", self.numbers[value]) };
        let single = f32::from_bits(bits as u32);
        match ty {
            _ if value == Value::NONE => "_".into(),
            _ if ty.components() > 1 => format!("{bits:#x}*{}", ty.components()),
            Type::Bool => (bits != 0).to_string(),
            Type::F32 if single.is_finite() => format!("{single:?}f"),
            Type::I64 | Type::F64 => format!("{bits:#x}l"),
            _ if bits < 256 => bits.to_string(),
            _ => format!("{bits:#x}"),
        }
    }
}
