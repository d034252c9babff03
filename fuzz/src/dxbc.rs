//! Moves whole DXBC instructions about. Moving bytes nearly always breaks a length, and ends in the decoder.

use std::ops::Range;

const CONTAINER_SIZE: usize = 6;
const PART_COUNT: usize = 7;

/// A container whose last part is DXBC code.
struct Shader {
    words: Vec<u32>,
    /// Where that part starts: its tag, its size, the version and the number of tokens come first.
    part: usize,
    /// Where each instruction starts, and the last one ends.
    edges: Vec<usize>,
}

impl Shader {
    fn parse(input: &[u8]) -> Option<Self> {
        let words: Vec<u32> = input.get(1..)?.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
        let part = *words.get(PART_COUNT + *words.get(PART_COUNT)? as usize)? as usize / 4;
        words.get(part..part + 4).filter(|header| [b"SHDR", b"SHEX"].contains(&&header[0].to_le_bytes()))?;
        let next = |&at: &usize| {
            let short = words.get(at)? >> 24 & 0x7f;
            let length = if short == 0 { *words.get(at + 1)? } else { short };
            Some(at + length as usize).filter(|&end| at < end && end <= words.len())
        };
        let edges = std::iter::successors(Some(part + 4), next).collect();
        Some(Self { words, part, edges })
    }

    /// The words of up to `most` instructions in a row.
    fn pick(&self, most: usize, random: &mut fastrand::Rng) -> Range<usize> {
        let first = random.usize(..self.edges.len());
        self.edges[first]..self.edges[(first + random.usize(..=most)).min(self.edges.len() - 1)]
    }
}

/// `input` with some of `donor`'s instructions in place of at most one of its own, if both are DXBC.
pub fn splice(input: &[u8], donor: &[u8], seed: u32) -> Option<Vec<u8>> {
    let (mut shader, donor, random) =
        (Shader::parse(input)?, Shader::parse(donor)?, &mut fastrand::Rng::with_seed(seed.into()));
    let most = 1 << random.u32(..5);
    let (place, gift) = (shader.pick(1, random), donor.pick(most, random));
    let Shader { words, part, .. } = &mut shader;
    words.splice(place, donor.words[gift].iter().copied());
    let tokens = (words.len() - *part - 2) as u32;
    (words[CONTAINER_SIZE], words[*part + 1], words[*part + 3]) = (4 * words.len() as u32, 4 * tokens, tokens);
    Some([&input[..1], bytemuck::cast_slice(words)].concat())
}
