//! What RADV makes for RDNA 2. Nothing runs, so these tests read the validation layer's verdict and the assembly.

use vkguest_tests::{Driver, Runner, fixture};

#[test]
fn every_capture_compiles_and_validates() {
    let failures = |captures: Vec<_>| {
        let outcome = Runner::on(Driver::RadvRdna2).attempt_folders(&captures);
        // No result can match, so the lines about results say nothing.
        let lines = outcome.log.lines().filter(|line| !line.contains("(RADV NAVI21))") && !line.starts_with("wrote "));
        (outcome.status != Some(0)).then(|| format!("{:?}: {}", outcome.status, Vec::from_iter(lines).join("\n")))
    };
    let failures: Vec<_> = crate::groups().filter_map(failures).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The instructions of a capture's compute shader, with their operands.
fn assembly(name: &str) -> Vec<String> {
    let runner = Runner::on(Driver::RadvRdna2).setting("RADV_DEBUG", "cs,asm,nocache");
    let log = runner.attempt_folders(&[fixture(&format!("captures/drivers/{name}"))]).log;
    let instructions = log.lines().filter_map(|line| Some(line.strip_prefix('\t')?.split_once(';')?.0.trim().into()));
    instructions.collect()
}

fn is_load(instruction: &str) -> bool {
    ["buffer_load", "global_load", "flat_load"].iter().any(|kind| instruction.starts_with(kind))
}

/// Whether the last vector load of `code` must miss the cache nearest to the wave. That takes `glc`, or an
/// invalidation since the last instruction that starts with `event`.
fn last_load_is_fresh(code: &[String], event: &str) -> bool {
    let load = code.iter().rposition(|instruction| is_load(instruction)).unwrap();
    let mut since_event = code[..load].iter().rev().take_while(|instruction| !instruction.starts_with(event));
    code[load].contains(" glc") || since_event.any(|instruction| instruction == "buffer_gl0_inv")
}

/// The waves of one workgroup may use two caches, and a cache keeps a line until it is told to drop it.
#[test]
fn a_load_that_must_see_another_waves_store_misses_the_cache() {
    let cases = [
        ("barrier-then-reload", "s_barrier"),
        ("cache-invalidate", "buffer_atomic"),
        // In a polling loop, an invalidation counts only if it stands in the load's own block.
        ("glc-poll-buffer", "s_cbranch"),
        ("glc-poll-flat", "s_cbranch"),
    ];
    for (name, event) in cases {
        let code = assembly(name);
        assert!(last_load_is_fresh(&code, event), "{name}:\n{}", code.join("\n"));
    }
}
