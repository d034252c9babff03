//! The tracker: finds a shader's code, and where each of its descriptors comes from.
//!
//! It runs the scalar code on expressions instead of numbers ([`machine`], [`flow`]). Whatever comes
//! out as a function of the user data and guest memory is computed by the CPU for each draw, and
//! bound ([`layout`], [`images`]). A T#, an S# or a jump's target that varies is traced to all that it may
//! be ([`trace`]). The shader does the rest by itself.

mod address;
mod blocks;
mod bounds;
mod code;
mod compile;
mod expr;
mod few_buffers;
mod flow;
mod images;
mod jumps;
mod lanes;
mod layout;
mod leftovers;
mod levels;
mod machine;
mod marks;
mod order;
mod rings;
mod state;
mod stores;
mod tables;
mod trace;
mod uses;
mod vector;

use std::ops::Range;

use smallvec::SmallVec;

use self::compile::Compiler;
use self::expr::{Exprs, Id, Kind, Point};
use self::flow::{Graph, Hints};
use self::images::Images;
use self::layout::BindingLayout;
pub(super) use self::marks::VERTEX_OFFSETS;
pub(super) use self::uses::Touched;
use self::uses::{Located, ScalarLoad, Use};
use super::alignment::WIDEST_ALIGNMENT;
use super::draw::{USER_SLOT, address_of};
use super::plan::{Plan, Recipe, Span};
use super::rings::Origins;
use super::stored::{Arm, Binding, Block, MAX_DRAW_WORDS, Site, SiteAddress};
use super::table::Pools;
use super::{GuestMemory, PackOptions, Registers, Shader, workspace};
use crate::bind::memory::{any_meet, joined};
use crate::error::{Error, Result};

/// All that tracking finds. The first five are the [`Body`](super::stored::Body)'s fields of those names.
pub(super) struct Tracked {
    pub bindings: Vec<Binding>,
    pub overlaps: Vec<[u16; 2]>,
    pub blocks: Vec<Block>,
    pub arms: Vec<Arm>,
    pub sites: Vec<(SiteAddress, Site)>,
    pub touched: Touched,
    pub plan: Plan,
    pub dependencies: Vec<Range<u64>>,
    pub origins: Origins,
}

/// What the programs before this one have settled. Only one in the same host shader takes up words.
#[derive(Clone, Copy, Default)]
pub(super) struct Preceding {
    pub draw_words: usize,
    pub slot_map_words: usize,
    pub origins: Origins,
}

/// One instruction that reaches memory, or saves an address, and how it is bound.
struct Access {
    node: usize,
    located: Located,
    site: Site,
}

impl Access {
    fn point(&self) -> Point {
        Point { node: self.node as u16, instruction: self.located.instruction }
    }
}

struct Tracker<'a> {
    graph: Graph<'a>,
    order: Vec<usize>,
    layout: BindingLayout,
    images: Images,
    accesses: Vec<Access>,
    plan: Plan,
    origins: Origins,
}

/// `registers` are those of the shader's stage.
pub(super) fn track<'a>(
    shader: &'a Shader<'a>,
    registers: &Registers,
    memory: &'a dyn GuestMemory,
    options: &PackOptions,
    preceding: Preceding,
) -> Result<Tracked> {
    let (mut exprs, mut hints) = (Exprs::new(), Hints::default());
    loop {
        let graph = Graph::explore(Compiler::new(exprs, shader, memory), registers, hints)?;
        let mut tracker = Tracker::new(graph, registers, options, preceding);
        if !tracker.graph.is_outdated {
            tracker.find_rings(registers)?;
            tracker.spread_over_tables(&options.gpu_written)?;
            tracker.bind_buffers()?;
            tracker.leave_written_loads(&options.gpu_written);
        }
        if !tracker.graph.is_outdated {
            return tracker.finish(registers, options);
        }
        // The work so far still counts, so the rounds must end.
        (exprs, hints) = (tracker.graph.compiler.exprs, tracker.graph.hints);
    }
}

impl<'a> Tracker<'a> {
    fn new(mut graph: Graph<'a>, registers: &Registers, options: &PackOptions, preceding: Preceding) -> Self {
        let (order, stage) = (graph.order(), graph.compiler.shader.stage);
        let settings = registers.program(stage);
        let user_data = (0..settings.user_sgprs).map(|index| graph.compiler.exprs.leaf(Kind::Given(USER_SLOT + index)));
        let mut layout =
            BindingLayout::new(std::iter::repeat_n(Id::ZERO, preceding.draw_words).chain(user_data), settings.scratch);
        let state = layout.draw_data.len()..layout.draw_data.len() + registers.state_words(stage);
        layout.draw_data.resize(state.end, Id::ZERO);

        if graph.touched.stores {
            graph.spread_history(&order);
        }
        let mut accesses = Vec::with_capacity(order.iter().map(|&node| graph.nodes[node].uses.len()).sum());
        for &node in &order {
            accesses.extend(graph.nodes[node].uses.iter().map(|&located| Access {
                node,
                located,
                site: Site::Dynamic,
            }));
        }
        let mut images = Images::default();
        images.tables.table_slots = options.table_slots;
        images.tables.slot_map_words = preceding.slot_map_words;
        let plan = Plan { state, table_slots: options.table_slots, ..Plan::default() };
        Self { graph, order, layout, images, accesses, plan, origins: preceding.origins }
    }

    /// Binds the buffers, and notes where the shader's stores may go.
    fn bind_buffers(&mut self) -> Result<()> {
        for access in self.accesses.iter_mut().filter(|access| matches!(access.site, Site::Dynamic)) {
            access.site = match access.located.usage {
                Use::Buffer(usage) => self.layout.buffer(usage, &mut self.graph.compiler)?,
                Use::Scalar(load) if load.descriptor.is_some() => {
                    self.layout.buffer(load.as_buffer_use(), &mut self.graph.compiler)?
                }
                Use::Spilled => Site::Spilled,
                Use::Pointer { .. } => self.layout.dynamic(),
                Use::Scalar(_) | Use::Address(_) | Use::Image(_) => continue,
            };
        }
        for access in self.accesses.iter().filter(|access| access.located.usage.is_store()) {
            match access.site {
                Site::Buffer { binding, .. } => {
                    let range = self.layout.recipes[usize::from(binding)].footprint(self.graph.compiler.words());
                    self.graph.stores.bound.push((access.point(), range));
                }
                Site::Dynamic => self.graph.stores.by_pointer.push(access.point()),
                _ => {}
            }
        }
        Ok(())
    }

    fn leave_written_loads(&mut self, gpu_written: &[Range<u64>]) {
        if !self.graph.touched.stores && gpu_written.is_empty() {
            return;
        }
        for load in self.graph.loads_to_leave(&self.order, gpu_written) {
            let code = self.graph.code_address(load);
            self.graph
                .hints
                .reloads
                .insert(address_of(self.graph.routines[code.routine as usize].0.address, code.offset));
            self.graph.is_outdated = true;
        }
    }

    fn bind_images(&mut self) -> Result<()> {
        let mut traced = Vec::new();
        for (index, access) in self.accesses.iter().enumerate() {
            if let Use::Image(descriptors) = access.located.usage {
                let usage = self.images.trace(&mut self.graph, access.point(), descriptors);
                traced.push((index, usage.map_err(|error| error.at(self.graph.code_address(access.point())))?));
            }
        }
        for (index, usage) in traced {
            let (access, candidates) =
                (&mut self.accesses[index], self.images.bind(&mut self.graph, &mut self.layout, &usage));
            access.site = Site::Image(candidates.map_err(|error| error.at(self.graph.code_address(access.point())))?);
        }
        self.images.tables.size_pools(&mut self.layout);
        Ok(())
    }

    /// The scalar loads that the CPU may do although a store can come before them.
    fn loads_after_stores(&mut self) -> Vec<Span> {
        let compiler = &mut self.graph.compiler;
        let span = |access: &Access| match access.located.usage {
            Use::Scalar(load) if access.located.history.stored && compiler.exprs.is_fixed(load.origin) => {
                let origin = compiler.steps.origin(&compiler.exprs, load.origin);
                Some(Span::Loaded { origin, offset: load.offset, count: load.count })
            }
            _ => None,
        };
        if self.graph.stores.bound.is_empty() { Vec::new() } else { self.accesses.iter().filter_map(span).collect() }
    }

    /// Sorts what each written binding may meet into what it does meet, which it gives, and what must stay apart.
    fn find_overlaps(&mut self, loads: &[Span], pools: &Pools) -> Vec<[u16; 2]> {
        let (bindings, words, mut overlaps) = (&self.layout.bindings, self.graph.compiler.words(), Vec::new());
        let numbered = || (0u16..).zip(bindings.iter().copied());
        let can_overlap = |binding: Binding| matches!(binding, Binding::Buffer(_) | Binding::Images { .. });
        let mut covered: Vec<SmallVec<[Range<u64>; 1]>> = Vec::new();
        for (writer, kind) in numbered().filter(|&(_, binding)| can_overlap(binding) && binding.access().write) {
            let is_buffer = matches!(kind, Binding::Buffer(_));
            let others = numbered().filter(|&(other, binding)| {
                can_overlap(binding)
                    && matches!(binding, Binding::Buffer(_)) == is_buffer
                    && (other > writer || !binding.access().write)
            });
            let others =
                others.map(|(other, _)| Span::Binding(other)).chain(loads.iter().copied().filter(|_| is_buffer));
            if covered.is_empty() {
                covered.extend(numbered().map(|(binding, _)| self.plan.ranges(Span::Binding(binding), words, pools)));
            }
            let (written, mut apart) = (&covered[usize::from(writer)], SmallVec::new());
            for span in others {
                match span {
                    Span::Binding(other) if any_meet(written, &covered[usize::from(other)]) => {
                        overlaps.push([writer, other])
                    }
                    // That load is left to the GPU.
                    Span::Loaded { .. } if any_meet(written, &[span.range(&self.plan.recipes, words)]) => {}
                    _ => apart.push(span),
                }
            }
            self.plan.writers.push((writer, apart));
        }
        for (index, binding) in (0..).zip(&mut self.layout.bindings) {
            if let Binding::Buffer(buffer) = binding {
                buffer.changes = buffer.access.write
                    || !self.graph.stores.by_pointer.is_empty()
                    || overlaps.as_flattened().contains(&index);
            }
        }
        overlaps
    }

    /// Puts code addresses in the draw data, and then what is loaded from fixed addresses, while there is room.
    fn place_loaded_words(&mut self) -> Result<()> {
        let (exprs, layout) = (&mut self.graph.compiler.exprs, &mut self.layout);
        for access in &mut self.accesses {
            if let Use::Address(halves) = &access.located.usage {
                if !exprs.all_fixed(halves) {
                    return Err(Error::unsupported("a code address that takes so many steps to compute"));
                }
                access.site = Site::Known(layout.place(halves)?);
            }
        }
        for access in &mut self.accesses {
            let Use::Scalar(load @ ScalarLoad { descriptor: None, .. }) = access.located.usage else { continue };
            let mut words = [Id::ZERO; 16];
            let words = &mut words[..load.count.into()];
            words
                .iter_mut()
                .zip((load.offset..).step_by(4))
                .for_each(|(word, offset)| *word = exprs.word(load.origin, offset));
            // A store through a pointer may have gone to these words, and the scalar cache need not hold the old ones.
            let is_left = load.reloads || access.located.history.stored && !self.graph.stores.by_pointer.is_empty();
            let is_known = !is_left && exprs.all_fixed(words) && layout.draw_data.len() + words.len() <= MAX_DRAW_WORDS;
            access.site = if is_known { Site::Known(layout.place(words)?) } else { layout.dynamic() };
        }
        Ok(())
    }

    /// Adds the bindings that hold no guest memory.
    fn bind_host_buffers(&mut self, registers: &Registers, options: &PackOptions) -> Result<()> {
        let (touched, stage) = (&self.graph.touched, self.graph.compiler.shader.stage);
        let words = workspace::words(stage, registers, touched.workspace, options.shared_bytes());
        for (is_needed, binding, recipe) in [
            (self.layout.needs_map, Binding::MemoryMap, Recipe::Host),
            (touched.gds, Binding::Gds, Recipe::Host),
            (self.plan.slot_map_words != 0, Binding::SlotMaps, Recipe::Host),
            (words != 0, Binding::Workspace { words }, Recipe::Zeros { words }),
        ] {
            if is_needed {
                self.layout.add(binding, recipe)?;
            }
        }
        Ok(())
    }

    fn finish(mut self, registers: &Registers, options: &PackOptions) -> Result<Tracked> {
        self.bind_images()?;
        self.spare_quads();
        let tables = std::mem::take(&mut self.images.tables);
        (self.plan.tables, self.plan.slot_map_words) = (tables.tables, tables.slot_map_words);
        let (blocks, arms, mut dependencies) =
            self.graph.gather_blocks(&self.order, &mut self.plan, &mut self.layout)?;
        let loads = self.loads_after_stores();
        // The steps so far are all that the checks need.
        (self.plan.checked_steps, self.plan.checked_slots) = self.graph.compiler.steps.seal();
        self.graph.compiler.words();
        let reads = joined(std::mem::take(&mut self.graph.compiler.reads));
        if any_meet(&reads, &options.gpu_written) {
            return Err(Error::unsupported("a T#, an S# or a code address in memory that the GPU writes"));
        }
        dependencies.extend(reads);

        self.place_loaded_words()?;
        self.bind_host_buffers(registers, options)?;
        self.plan.recipes = std::mem::take(&mut self.layout.recipes);
        self.plan.checks = std::mem::take(&mut self.graph.compiler.checks);
        let overlaps = self.find_overlaps(&loads, &tables.pools);
        let Self { mut graph, mut layout, accesses, mut plan, origins, .. } = self;
        let constant_bytes = constant_bytes(&accesses, &graph.compiler.exprs, layout.bindings.len());
        let alignment = options.buffer_alignment.unwrap_or(WIDEST_ALIGNMENT);
        let relies = plan.rely_on_alignment(graph.compiler.words(), alignment, &mut layout.bindings, |binding| {
            constant_bytes[binding]
        });
        plan.widest_alignment = relies.then_some(alignment);
        let sites = accesses.into_iter().filter(|access| !matches!(access.site, Site::Dynamic));
        let sites =
            sites.map(|it| (SiteAddress { block: graph.rank(it.node), offset: it.located.offset }, it.site)).collect();

        // A uniform buffer is an array of four words at a time.
        layout.draw_data.resize(layout.draw_data.len().max(1).next_multiple_of(4), Id::ZERO);
        plan.draw_data = layout.draw_data.iter().map(|&id| graph.compiler.slot(id)).collect();
        (plan.steps, plan.slots) = (graph.compiler.steps.list, graph.compiler.steps.slots);
        Ok(Tracked {
            bindings: layout.bindings,
            overlaps,
            blocks,
            arms,
            sites,
            touched: graph.touched,
            plan,
            dependencies,
            origins,
        })
    }
}

/// For each binding, where its loads end, if all its accesses are scalar loads at constant offsets.
fn constant_bytes(accesses: &[Access], exprs: &Exprs, bindings: usize) -> SmallVec<[Option<u32>; 16]> {
    let mut ends = SmallVec::from_elem(Some(0), bindings);
    for access in accesses {
        let Site::Buffer { binding, .. } = access.site else { continue };
        let end = match access.located.usage {
            Use::Scalar(load) if load.origin != Id::UNKNOWN => exprs
                .bits(exprs[load.origin].args[3])
                .map(|start| (start & !3).saturating_add(load.offset).saturating_add(4 * u32::from(load.count))),
            _ => None,
        };
        let known: &mut Option<u32> = &mut ends[usize::from(binding)];
        *known = known.zip(end).map(|(a, b)| a.max(b));
    }
    ends
}
