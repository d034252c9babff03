//! Records Latte's register file in a [capture](crate::capture).

use super::{GuestMemory, RegisterFile, Shader, pack, register_names, stages};
use crate::capture::{ALIGNMENT, Capture, Json, Members, Recording, Work, members};
use crate::error::Result;

/// The rows that a manifest lists by number: the name of an entry's first word, the manifest's key, and the words.
const ROWS: [(&str, &str, usize); 3] = [
    ("SQ_ALU_CONSTANT0_", "alu_constants", 4),
    ("SQ_RESOURCE_WORD0_", "resources", 7),
    ("SQ_TEX_SAMPLER_WORD0_", "samplers", 3),
];

/// Records the draw or the dispatch that `registers` describe.
pub fn capture(registers: &RegisterFile, memory: &dyn GuestMemory, work: &Work) -> Result<Capture> {
    let recording = Recording::new(memory);
    for &stage in stages(registers) {
        let shader = Shader { stage, registers };
        if let Ok(packed) = pack(&shader, &recording, &Default::default()) {
            let bound = packed.bind(&shader, ALIGNMENT);
            bound.iter().for_each(|bindings| recording.add_bindings(packed.resources(), bindings));
        }
    }
    let (mut named, mut rows) = (Vec::new(), ROWS.map(|_| Members::new()));
    for (name, offset) in register_names() {
        let words = &registers[offset as usize..];
        let mut each_row = ROWS.iter().zip(&mut rows);
        match each_row.find_map(|(&(first, _, length), row)| Some((row, name.strip_prefix(first)?, &words[..length]))) {
            Some((_, _, entry)) if entry.iter().all(|&word| word == 0) => {}
            Some((row, number, entry)) => row.push((number.into(), Json::words(entry))),
            // Zeros are listed too, since a replay makes up some registers that are left out.
            None => named.push((name, words[0])),
        }
    }
    let mut section = members! {"registers": Json::registers(named.into_iter())};
    section.extend(ROWS.iter().zip(rows).map(|(&(_, key, _), row)| (key.into(), row.into())));
    recording.finish("latte", section, work)
}
