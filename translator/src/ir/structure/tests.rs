use fastrand::Rng;

use super::*;

fn outlines(graph: &[&[u32]]) -> Vec<Outline> {
    let exit = |targets: &[u32]| match *targets {
        [] => Exit::Jump(END),
        [to] => Exit::Jump(to),
        [yes, no, ..] => Exit::Branch([yes, no]),
    };
    graph.iter().map(|targets| Outline { exit: exit(targets), weight: 30 }).collect()
}

fn text(graph: &[&[u32]]) -> String {
    text_with_joins(graph, &[], &[])
}

/// `voters` are the blocks that can tell lanes apart.
fn text_with_joins(graph: &[&[u32]], named: &[[u32; 2]], voters: &[u32]) -> String {
    let sees_lanes = (0..graph.len() as u32).map(|block| voters.contains(&block)).collect();
    let joins = Joins { named: named.into(), sees_lanes };
    let not = |when| if when { "" } else { "!" };
    let words = structure(&outlines(graph), 0, &joins).unwrap().statements.into_iter().filter_map(|statement| {
        Some(match statement {
            Statement::Block(block) => block.to_string(),
            Statement::Edge { .. } => return None,
            Statement::Set(flag, value) => format!("f{flag}={}", u8::from(value)),
            Statement::If(Test::Branch(_), when) => format!("if{} {{", not(when)),
            Statement::If(Test::Flag(flag), when) => format!("if {}f{flag} {{", not(when)),
            Statement::Else => "} else {".into(),
            Statement::Loop { .. } => "loop {".into(),
            Statement::EndIf | Statement::EndLoop => "}".into(),
            jump => format!("{jump:?}").to_lowercase(),
        })
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn compiler_output_keeps_the_shape_of_its_source() {
    assert_eq!(text(&[&[1, 2], &[3], &[3], &[]]), "0 if { 1 } else { 2 } 3");
    assert_eq!(text(&[&[1], &[2, 3], &[1], &[]]), "0 loop { 1 if! { break } 2 } 3");
    // A search that does some work before it breaks.
    assert_eq!(text(&[&[1], &[2, 4], &[3, 1], &[4], &[5], &[]]), "0 loop { 1 if! { break } 2 if { 3 break } } 4 5");
    // A `continue` from inside an `if`.
    assert_eq!(
        text(&[&[1, 3], &[0, 2], &[3], &[0, 4], &[]]),
        "loop { 0 if! { } else { 1 if { continue } 2 } 3 if! { break } } 4"
    );
}

#[test]
fn flags_appear_only_for_long_jumps_and_side_entries() {
    assert_eq!(
        text(&[&[1], &[3, 2], &[1, 4], &[], &[0, 3]]),
        "loop { 0 f0=0 loop { 1 if { break } 2 if! { f0=1 break } } if !f0 { break } 4 if! { break } } 3"
    );
    assert_eq!(structure(&outlines(&[&[1, 2], &[2], &[1, 3], &[]]), 0, &Joins::default()).unwrap().flags, 1);
}

#[test]
fn joins_say_what_lies_behind_a_loop() {
    let one_exit: &[&[u32]] = &[&[1], &[2, 1], &[3], &[]];
    assert_eq!(text_with_joins(one_exit, &[[0, 3]], &[2]), "0 loop { 1 if { 2 break } } 3");
    assert_eq!(text_with_joins(one_exit, &[[0, 2]], &[2]), "0 loop { 1 if { break } } 2 3");
    // Nothing can tell, or no join is awaited.
    assert_eq!(text_with_joins(one_exit, &[[0, 3]], &[3]), "0 loop { 1 if { break } } 2 3");
    assert_eq!(text_with_joins(one_exit, &[[2, 3]], &[2]), "0 loop { 1 if { break } } 2 3");
    // The lighter way out is the join.
    let two_exits: &[&[u32]] = &[&[1], &[3, 2], &[5, 1], &[4], &[], &[]];
    assert_eq!(text_with_joins(two_exits, &[[0, 5]], &[]), "0 loop { 1 if { 3 4 return } 2 if { break } } 5");
    // An `if` on the way out has a join of its own, which the loop's turn names.
    let inner: &[&[u32]] = &[&[1], &[2, 1], &[3, 4], &[4], &[5], &[]];
    assert_eq!(text_with_joins(inner, &[[0, 5], [2, 4]], &[4]), "0 loop { 1 if { 2 if! { } else { 3 } 4 break } } 5");
}

/// The blocks and edges that a run visits, each branch being decided by `random`.
fn walk_graph(blocks: &[Outline], mut random: Rng, limit: usize) -> Vec<Statement> {
    let (mut trace, mut from) = (Vec::new(), 0);
    while trace.len() < limit {
        trace.push(Statement::Block(from));
        let (slot, to) = match blocks[from as usize].exit {
            Exit::Jump(to) => (0, to),
            Exit::Branch(targets) => {
                let slot = random.u32(..2);
                (slot as u8, targets[slot as usize])
            }
        };
        if to == END {
            break;
        }
        trace.push(Statement::Edge { from, slot });
        from = to;
    }
    trace
}

/// For each statement, the one that it hands over to if it jumps; and the deepest nesting.
fn partners(statements: &[Statement]) -> (Vec<usize>, usize) {
    let (mut partners, mut open, mut loops, mut deepest) = (vec![0; statements.len()], vec![], vec![], 0);
    for (at, statement) in statements.iter().enumerate() {
        match statement {
            Statement::If(..) => open.push(at),
            Statement::Else => partners[std::mem::replace(open.last_mut().unwrap(), at)] = at,
            Statement::EndIf => partners[open.pop().unwrap()] = at,
            Statement::Loop { .. } => loops.push(at),
            Statement::Break | Statement::Continue => partners[at] = *loops.last().unwrap(),
            Statement::EndLoop => {
                partners[at] = loops.pop().unwrap();
                let start = partners[at];
                partners[start] = at;
            }
            _ => {}
        }
        deepest = deepest.max(open.len() + loops.len());
    }
    assert!(open.is_empty() && loops.is_empty());
    (partners, deepest)
}

fn walk_structure(structure: &Structure, mut random: Rng, limit: usize) -> Vec<Statement> {
    let partners = partners(&structure.statements).0;
    let mut flags = vec![None; structure.flags as usize];
    let (mut trace, mut at, mut tested_flag) = (Vec::new(), 0, false);
    while let Some(&statement) = structure.statements.get(at).filter(|_| trace.len() < limit) {
        match statement {
            Statement::Block(block) => {
                assert!(structure.indirect[block as usize] || !tested_flag);
                trace.push(statement);
            }
            Statement::Edge { .. } => {
                tested_flag = false;
                trace.push(statement);
            }
            Statement::Set(flag, value) => flags[flag as usize] = Some(value),
            Statement::If(Test::Branch(_), when) if (random.u32(..2) == 0) != when => at = partners[at],
            Statement::If(Test::Flag(flag), when) => {
                tested_flag = true;
                if flags[flag as usize].unwrap() != when {
                    at = partners[at];
                }
            }
            Statement::Else | Statement::EndLoop | Statement::Continue => at = partners[at],
            Statement::Break => at = partners[partners[at]],
            Statement::Return => break,
            Statement::If(..) | Statement::EndIf | Statement::Loop { .. } => {}
        }
        at += 1;
    }
    trace
}

fn check(blocks: &[Outline], runs: u64, limit: usize) -> Structure {
    check_with_joins(blocks, &Joins::default(), runs, limit)
}

fn check_with_joins(blocks: &[Outline], joins: &Joins, runs: u64, limit: usize) -> Structure {
    let structure = structure(blocks, 0, joins).unwrap();
    let mut written = vec![false; blocks.len()];
    for statement in &structure.statements {
        if let Statement::Block(block) = statement {
            assert!(!std::mem::replace(&mut written[*block as usize], true), "{blocks:?}");
        }
    }
    for seed in 0..runs {
        let expected = walk_graph(blocks, Rng::with_seed(seed), limit);
        assert_eq!(walk_structure(&structure, Rng::with_seed(seed), limit), expected, "{blocks:?}");
    }
    structure
}

#[test]
fn random_graphs_run_as_a_direct_walk_does() {
    let mut random = Rng::with_seed(1);
    for _ in 0..3000 {
        let count = 1 + random.u32(..24);
        let wildness = 1 + random.u32(..8);
        let block = |block: u32| {
            let mut target = || {
                let to = if random.u32(..wildness) == 0 { random.u32(..count) } else { block + 1 + random.u32(..3) };
                if to < count { to } else { END }
            };
            let targets = [target(), target()];
            let exit = if random.u32(..4) == 0 { Exit::Jump(targets[0]) } else { Exit::Branch(targets) };
            Outline { exit, weight: random.u32(..20) }
        };
        let blocks: Vec<_> = (0..count).map(block).collect();
        check(&blocks, 6, 100);
        let named = (0..random.u32(1..8)).map(|_| [random.u32(..count), random.u32(..count)]).collect();
        check_with_joins(&blocks, &Joins { named, sees_lanes: (0..count).map(|_| random.bool()).collect() }, 6, 100);
    }
}

#[test]
fn deep_ifs_are_flattened() {
    // Block n opens an `if` that block 2 * DEPTH - n closes; a second edge inwards keeps most runs going.
    const DEPTH: u32 = 3000;
    let exit = |block| match block {
        _ if block == 2 * DEPTH => Exit::Jump(END),
        _ if block >= DEPTH => Exit::Jump(block + 1),
        _ if block % 16 == 0 || block > 100 => Exit::Branch([block + 1, 2 * DEPTH - block]),
        _ => Exit::Branch([block + 1, block + 1]),
    };
    let blocks: Vec<_> = (0..=2 * DEPTH).map(|block| Outline { exit: exit(block), weight: 1 }).collect();
    let structure = check(&blocks, 200, 1000);
    assert!(partners(&structure.statements).1 <= RUN_DEPTH as usize + 2);
}

#[test]
fn loops_past_the_limit_are_refused() {
    let nest = |depth: u32| {
        let exit = |block| match block {
            _ if block == 2 * depth => Exit::Jump(END),
            _ if block >= depth => Exit::Branch([2 * depth - 1 - block, block + 1]),
            _ => Exit::Jump(block + 1),
        };
        (0..=2 * depth).map(|block| Outline { exit: exit(block), weight: 1 }).collect::<Vec<_>>()
    };
    check(&nest(MAX_DEPTH), 2, 10_000);
    assert_eq!(structure(&nest(MAX_DEPTH + 1), 0, &Joins::default()).unwrap_err().kind(), crate::ErrorKind::TooLarge);
}
