//! The tracker: finds a shader's code, and where each of its descriptors comes from.
//!
//! It runs the scalar code on expressions instead of numbers ([`machine`], [`flow`]). Whatever comes
//! out as a function of the user data and guest memory is computed by the CPU for each draw, and
//! bound ([`layout`], [`images`]). The shader does the rest by itself.

mod code;
mod compile;
mod expr;
mod flow;
mod images;
mod layout;
mod machine;
mod trace;

use std::ops::Range;

use self::compile::Compiler;
use self::expr::{Exprs, Id, Kind};
use self::flow::Graph;
use self::images::{Binder, Images};
pub(super) use self::layout::Entry;
use self::layout::Layout;
pub(super) use self::machine::Touched;
use self::machine::{ImageUse, Use};
use self::trace::{Traced, trace};
use super::draw::{USER_SLOT, address_of};
use super::isa::{Family, Instruction, Operands};
use super::plan::{CodeRun, Plan, Recipe};
use super::stored::{Block, Exit, MAX_DRAW_WORDS, Site, SiteAddress};
use super::{GuestMemory, Registers, Shader};
use crate::error::{Error, Result};
use crate::{Access, ResourceKind};

/// All that tracking finds.
pub(super) struct Tracked {
    pub blocks: Vec<Block>,
    pub sites: Vec<(SiteAddress, Site)>,
    pub entries: Vec<Entry>,
    pub touched: Touched,
    pub plan: Plan,
    pub dependencies: Vec<Range<u64>>,
}

/// `registers` are those of the shader's stage.
pub(super) fn track(
    shader: &Shader<'_>,
    registers: &Registers,
    memory: &dyn GuestMemory,
    shared_bytes: u32,
) -> Result<Tracked> {
    let mut graph = Graph::explore(Compiler::new(shader, memory), memory, registers, shader.stage)?;
    let order = graph.order();
    let settings = registers.program(shader.stage);
    let user_data = (0..settings.user_sgprs).map(|index| graph.compiler.exprs.leaf(Kind::Given(USER_SLOT + index)));
    let mut layout = Layout::new(user_data, settings.scratch);

    let state_words = registers.state_words(shader.stage);
    let state = layout.draw_data.len()..layout.draw_data.len() + state_words;
    layout.draw_data.resize(state.end, Id::ZERO);

    let uses = uses(&graph, &order);
    let addresses = site_addresses(&graph, &order);
    let mut sites = bind_descriptors(&mut graph, &order, &uses, &addresses, &mut layout)?;
    let mut plan = Plan { state, ..Plan::default() };
    let (blocks, mut dependencies) = gather_code(&mut graph, &order, &mut plan);
    // The steps so far are all that the checks need.
    (plan.checked_steps, plan.checked_slots) = graph.compiler.seal();
    place_loaded_words(&mut graph.compiler.exprs, &uses, &mut layout, &mut sites)?;

    if layout.needs_map || graph.touched.pointers {
        layout.add(ResourceKind::MemoryMap, Access { read: true, write: false }, Recipe::Host)?;
    }
    if graph.touched.gds {
        layout.add(ResourceKind::Gds, Access { read: true, write: true }, Recipe::Host)?;
    }
    if let words @ 1.. = super::workspace::words(shader.stage, registers, graph.touched.workspace, shared_bytes) {
        layout.add(ResourceKind::Workspace, Access { read: true, write: true }, Recipe::Zeros { words })?;
    }
    let Graph { mut compiler, touched, .. } = graph;
    // A uniform buffer is an array of four words at a time.
    layout.draw_data.resize(layout.draw_data.len().max(1).next_multiple_of(4), Id::ZERO);
    plan.draw_data = layout.draw_data.iter().map(|&id| compiler.slot(id)).collect();
    (plan.steps, plan.slots, plan.checks) = (compiler.steps, compiler.slots, compiler.checks);
    dependencies.extend(joined(compiler.reads));
    let sites = addresses.into_iter().zip(sites).collect();
    Ok(Tracked { blocks, sites, entries: layout.entries, touched, plan, dependencies })
}

fn site_addresses(graph: &Graph<'_>, order: &[usize]) -> Vec<SiteAddress> {
    let of_node = |(block, &node): (u32, &usize)| {
        graph.nodes[node].offsets.iter().map(move |&offset| SiteAddress { block, offset })
    };
    (0..).zip(order).flat_map(of_node).collect()
}

fn uses(graph: &Graph<'_>, order: &[usize]) -> Vec<(usize, Use)> {
    let mut uses = Vec::with_capacity(order.iter().map(|&node| graph.nodes[node].uses.len()).sum());
    order.iter().for_each(|&node| uses.extend(graph.nodes[node].uses.iter().map(|&usage| (node, usage))));
    uses
}

/// Makes every site. Those whose results may go in the draw data are left as [`Site::Dynamic`].
fn bind_descriptors(
    graph: &mut Graph<'_>,
    order: &[usize],
    uses: &[(usize, Use)],
    addresses: &[SiteAddress],
    layout: &mut Layout,
) -> Result<Vec<Site>> {
    let (mut first_sites, mut count) = (vec![0; graph.nodes.len()], 0);
    for &node in order {
        first_sites[node] = count;
        count += graph.nodes[node].uses.len() as u32;
    }

    // Loads must know of all stores, so every image is traced before any is bound.
    let (mut images, mut traces) = (Images::default(), Vec::new());
    for &(node, usage) in uses {
        if let Use::Image(usage) = usage {
            traces.push(trace_image(graph, node, usage, &mut images)?);
        }
    }

    let (mut sites, mut traces) = (Vec::with_capacity(uses.len()), traces.into_iter());
    for &(node, usage) in uses {
        sites.push(match usage {
            Use::Buffer(usage) => layout.buffer(usage, &mut graph.compiler)?,
            Use::Lane { spilled: true } => Site::Spilled,
            Use::Lane { .. } | Use::Address(_) | Use::Words { .. } => Site::Dynamic,
            Use::Image(usage) => {
                let Some((Instruction { opcode, operands: Operands::Image(operands), .. }, found)) = traces.next()
                else {
                    return Err(Error::internal("an image instruction was not traced"));
                };
                let (images, compiler, first_sites) = (&mut images, &mut graph.compiler, &first_sites[..]);
                let mut binder =
                    Binder { images, layout, compiler, first_sites, addresses, opcode, operands: &operands };
                let candidates = (1..).zip(&found).map(|(rank, traced)| binder.candidate(traced, rank == found.len()));
                let candidates: Result<_> = candidates.collect();
                Site::Image(candidates.map_err(|error| error.at(graph.place(node, usage.instruction)))?)
            }
        });
    }
    Ok(sites)
}

fn trace_image(
    graph: &mut Graph<'_>,
    node: usize,
    usage: ImageUse,
    images: &mut Images,
) -> Result<(Instruction, Vec<Traced>)> {
    let instruction = graph.routines[graph.nodes[node].routine].0.instruction(usage.instruction)?;
    let found = trace(usage.descriptors, &mut graph.compiler.exprs, &graph.nodes)
        .map_err(|fault| instruction.unsupported(fault).at(graph.place(node, usage.instruction)))?;
    graph.compiler.exprs.spend(found.len())?;
    if matches!(instruction.opcode.family(), Family::ImageStore(_) | Family::Atomic(_)) {
        found.iter().for_each(|traced| images.note_store(traced, &mut graph.compiler));
    }
    Ok((instruction, found))
}

/// Puts code addresses in the draw data, and then what is loaded from fixed addresses, while there is room.
fn place_loaded_words(exprs: &mut Exprs, uses: &[(usize, Use)], layout: &mut Layout, sites: &mut [Site]) -> Result<()> {
    for ((_, usage), site) in uses.iter().zip(&mut *sites) {
        if let Use::Address(halves) = usage {
            if !exprs.all_fixed(halves) {
                return Err(Error::unsupported("a code address that takes so many steps to compute"));
            }
            *site = Site::Known(layout.place(halves)?);
        }
    }
    for ((_, usage), site) in uses.iter().zip(sites) {
        if let &Use::Words { origin, offset, count } = usage {
            let mut words = [Id::ZERO; 16];
            let words = &mut words[..count.into()];
            words.iter_mut().zip((offset..).step_by(4)).for_each(|(word, offset)| *word = exprs.word(origin, offset));
            let fits = layout.draw_data.len() + words.len() <= MAX_DRAW_WORDS;
            *site = if fits && exprs.all_fixed(words) { Site::Known(layout.place(words)?) } else { layout.dynamic() };
        }
    }
    Ok(())
}

/// Copies the code that is reached into `plan`. Gives the blocks, and where the code lies in the guest.
fn gather_code(graph: &mut Graph<'_>, order: &[usize], plan: &mut Plan) -> (Vec<Block>, Vec<Range<u64>>) {
    let mut by_address = order.to_vec();
    by_address.sort_unstable_by_key(|&node| (graph.nodes[node].routine, graph.nodes[node].block));
    let (mut starts, mut ranges) = (vec![0; graph.nodes.len()], Vec::<Range<u64>>::new());
    let mut previous = None;
    plan.code.reserve(graph.routines.iter().map(|(routine, _)| 4 * routine.words.len()).sum());
    for node in by_address {
        let (code, (routine, address)) = (graph.block(node).clone(), &graph.routines[graph.nodes[node].routine]);
        let identity = (graph.nodes[node].routine, graph.nodes[node].block);
        if previous.replace(identity) != Some(identity) {
            let (address_slots, start) = (address.map(|half| graph.compiler.slot(half)), plan.code.len());
            plan.code.extend(routine.words[code.words.clone()].iter().flat_map(|word| word.to_le_bytes()));
            let [first, end] = [code.offset, code.end()].map(|offset| address_of(routine.address, offset));
            match plan.code_runs.last_mut().zip(ranges.last_mut()) {
                Some((run, range)) if run.routine == address_slots && range.end == first => {
                    (run.bytes.end, range.end) = (plan.code.len(), end);
                }
                _ => {
                    plan.code_runs.push(CodeRun {
                        routine: address_slots,
                        offset: code.offset,
                        bytes: start..plan.code.len(),
                    });
                    ranges.push(first..end);
                }
            }
        }
        starts[node] = (plan.code.len() / 4 - code.words.len()) as u32;
    }

    let mut positions = vec![0; graph.nodes.len()];
    (0..).zip(order).for_each(|(position, &node)| positions[node] = position);
    let position = |node: u32| positions[node as usize];
    let blocks = order.iter().map(|&node| Block {
        address: graph.place(node, graph.block(node).instructions.start),
        start: starts[node],
        length: graph.block(node).words.len() as u32,
        exit: match graph.nodes[node].exit {
            Exit::End | Exit::Switch { .. } => Exit::End,
            Exit::Jump(to) => Exit::Jump(position(to)),
            Exit::Branch { taken, next } => Exit::Branch { taken: position(taken), next: position(next) },
        },
    });
    (blocks.collect(), ranges)
}

/// Sorts ranges, and joins those that touch.
fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}
