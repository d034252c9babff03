//! Writes a loop's counters in terms of one of them.
//!
//! LLVM gives each address in a loop a counter of its own, and tests only one. What that test says of the addresses,
//! which the proofs about memory need, shows only once they are computed from the tested counter again.

use smallvec::SmallVec;

use crate::ir::{Block, Builder, Cfg, Dominators, Op, Program, Table, Type, Value, sources_of};

/// How many values are looked at on the way from a counter's next value back to the counter.
const FUEL: u32 = 16;

/// A phi that is always `ratio` times as far from its first value as `leader` is from its own.
struct Follower {
    phi: Value,
    leader: Value,
    ratio: i32,
}

/// Says whether it changed anything.
pub fn tie_counters(program: &mut Program) -> bool {
    if !program.may_loop() {
        return false;
    }
    let (cfg, mut dominators, mut addresses, mut changed) = (Cfg::new(program), None, None, false);
    for &head in cfg.order.iter().filter(|&&block| cfg.is_loop_head(block)) {
        let &[(entry, _), (latch, _)] = cfg.predecessors(head) else { continue };
        for follower in followers(program, &cfg, head) {
            // Any other counter is better as it is, since idle lanes are then seen to keep their values.
            if addresses.get_or_insert_with(|| address_sources(program, &cfg))[follower.phi]
                && dominators.get_or_insert_with(|| Dominators::new(&cfg)).dominates(head, latch)
            {
                tie(program, &cfg, entry, &follower);
                changed = true;
            }
        }
    }
    changed
}

fn address_sources(program: &Program, cfg: &Cfg) -> Table<Value, bool> {
    let address = |access: Value| match program.op_of(access) {
        Op::Load(..) | Op::Store(..) | Op::StoreNarrow(..) | Op::Atomic(..) => Some(program.args(access)[2]),
        Op::LoadConstant(..) => Some(program.args(access)[1]),
        _ => None,
    };
    sources_of(program, cfg, program.instructions().filter_map(address))
}

/// What each edge passes to `phi`. At the head of a loop, its first value comes first.
fn merged(program: &Program, cfg: &Cfg, phi: Value) -> SmallVec<[Value; 4]> {
    let block = program.inst(phi).block;
    let position = program.blocks[block].phis.binary_search(&phi).ok();
    position.into_iter().flat_map(|at| cfg.incoming(program, block).map(move |(_, edge)| edge.args[at])).collect()
}

fn followers(program: &Program, cfg: &Cfg, head: Block) -> Vec<Follower> {
    let counter = |&phi: &Value| {
        let [first, next] = *merged(program, cfg, phi) else { return None };
        Some((phi, first, next, step(program, cfg, next, head)?))
    };
    let numbers = program.blocks[head].phis.iter().filter(|&&phi| program.ty(phi) == Type::I32);
    let counters: SmallVec<[_; 4]> = numbers.filter_map(counter).collect();
    let Some(&(leader, start, leader_next, unit)) = counters.iter().min_by_key(|counter| counter.3.unsigned_abs())
    else {
        return Vec::new();
    };
    let follower = |&(phi, first, next, step): &(Value, Value, Value, i32)| {
        // A counter that all lanes share must not come to depend on one that may differ between them.
        let stays_uniform = program.constant(start).is_some() || program.constant(first).is_none();
        let follower = Follower { phi, leader, ratio: step.checked_div(unit)? };
        let keeps_pace = follower.keeps_pace(program, cfg, [next, leader_next], &mut { FUEL });
        (phi != leader && stays_uniform && keeps_pace).then_some(follower)
    };
    counters.iter().filter_map(follower).collect()
}

/// The constant that is added on one way to `next`.
fn step(program: &Program, cfg: &Cfg, mut next: Value, head: Block) -> Option<i32> {
    for _ in 0..FUEL {
        next = match (program.op_of(next), program.args(next)) {
            (Op::IAdd, &[_, step]) => return program.constant(step).map(|bits| bits as i32),
            (Op::Select, &[_, a, b]) => a.max(b),
            (Op::Phi, _) if program.inst(next).block != head => merged(program, cfg, next).into_iter().max()?,
            _ => return None,
        };
    }
    None
}

impl Follower {
    /// Whether two values, computed from the follower and from the leader, are as far from those as the ratio says.
    fn keeps_pace(&self, program: &Program, cfg: &Cfg, pair @ [own, other]: [Value; 2], fuel: &mut u32) -> bool {
        if pair == [self.phi, self.leader] || *fuel == 0 || program.op_of(own) != program.op_of(other) {
            return pair == [self.phi, self.leader];
        }
        *fuel -= 1;
        let mut keeps_pace = |pair: [Value; 2]| self.keeps_pace(program, cfg, pair, fuel);
        match (program.op_of(own), program.args(own), program.args(other)) {
            (Op::IAdd, &[a, step], &[b, unit]) => {
                let steps = program.constant(step).zip(program.constant(unit));
                steps.is_some_and(|(step, unit)| step as i32 == self.ratio.wrapping_mul(unit as i32))
                    && keeps_pace([a, b])
            }
            (Op::Select, &[condition, a, x], &[same, b, y]) => {
                condition == same && keeps_pace([a, b]) && keeps_pace([x, y])
            }
            (Op::Phi, ..) => {
                let [block, others] = pair.map(|phi| program.inst(phi).block);
                let mut ways = merged(program, cfg, own).into_iter().zip(merged(program, cfg, other));
                block == others && !cfg.is_loop_head(block) && ways.all(|(a, b)| keeps_pace([a, b]))
            }
            _ => false,
        }
    }
}

/// Turns the follower's phi into `leader * ratio + base`.
fn tie(program: &mut Program, cfg: &Cfg, entry: Block, &Follower { phi, leader, ratio }: &Follower) {
    let (head, [first, start]) = (program.inst(phi).block, [phi, leader].map(|it| merged(program, cfg, it)[0]));
    let mut b = Builder::resume(program.take());
    b.switch_to(entry);
    let (ratio, lead) = (b.literal(ratio), b.op(Op::IMul, (start, ratio)));
    let base = b.op(Op::ISub, (first, lead));
    *program = b.finish();

    let product = program.append(head, Op::IMul, Type::I32, &[leader, ratio]);
    program.replace(phi, Op::IAdd, [product, base]);
    let data = &mut program.blocks[head];
    let position = data.phis.partition_point(|&earlier| earlier < phi);
    data.insts.push(data.phis.remove(position));
    data.insts.rotate_right(2);
    for &(from, slot) in cfg.predecessors(head) {
        program.blocks[from].terminator.edges_mut()[usize::from(slot)].args.remove(position);
    }
}
