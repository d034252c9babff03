//! The payload: a guest shader, carried by a SPIR-V module that is valid and does nothing.
//!
//! The data is the text of `OpSourceExtension` instructions, which need no extension and which
//! drivers skip. A marker leads them, so near the start of the module that telling a payload from
//! ordinary SPIR-V takes constant time. `docs/payload.md` specifies the format.

mod body;
mod stub;

use rspirv::spirv::{MAGIC_NUMBER, Op};

pub(crate) use self::body::append_body;
pub(crate) use self::stub::{Interface, Locations};
use crate::error::{Error, Result};
use crate::guest::Guest;
use crate::{Resource, Stage};

/// `OpSourceExtension "vkguest payload"`.
const MARKER: [u32; 5] = [
    5 << 16 | Op::SourceExtension as u32,
    u32::from_le_bytes(*b"vkgu"),
    u32::from_le_bytes(*b"est "),
    u32::from_le_bytes(*b"payl"),
    u32::from_le_bytes(*b"oad\0"),
];
/// The marker is one of this many instructions at the start of the module.
const MARKER_REACH: usize = 12;
const SPIRV_HEADER_WORDS: usize = 5;

/// Version, guest, stage and the body's length.
const FIELDS_BYTES: usize = 8;
/// The fields and the hash.
const HEADER_BYTES: usize = FIELDS_BYTES + 16;
/// This many bytes of data become four words of text.
const GROUP_BYTES: usize = 12;
/// SPIR-V limits a string to 65,535 characters.
const GROUPS_PER_STRING: usize = 4095;

const STAGES: [Stage; 6] = [Stage::Compute, Stage::Vertex, Stage::Pixel, Stage::Geometry, Stage::Hull, Stage::Domain];

/// Identifies a payload by its content. It prints as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PayloadHash(pub(crate) [u8; 16]);

impl PayloadHash {
    /// The hash of the fields and the body in `data`, whose own hash it overwrites. The fields are copied up to the
    /// body, since BLAKE3 works on several kilobytes at once only if it gets them in one piece.
    fn of(data: &mut [u8]) -> Self {
        data.copy_within(..FIELDS_BYTES, HEADER_BYTES - FIELDS_BYTES);
        let digest = blake3::hash(&data[HEADER_BYTES - FIELDS_BYTES..]);
        Self(std::array::from_fn(|index| digest.as_bytes()[index]))
    }
}

impl From<PayloadHash> for [u8; 16] {
    fn from(hash: PayloadHash) -> Self {
        hash.0
    }
}

impl std::fmt::Display for PayloadHash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// A payload, taken out of its SPIR-V wrapper and checked for damage.
#[derive(Clone, Debug)]
pub struct Payload {
    pub(crate) guest: &'static Guest,
    /// The version of the body. Each guest counts its own.
    pub(crate) version: u16,
    stage: Stage,
    hash: PayloadHash,
    pub(crate) body: Vec<u8>,
}

impl Payload {
    /// Whether `module` claims to be a payload. It takes constant time.
    pub fn recognise(module: &[u32]) -> bool {
        after_marker(module).is_some()
    }

    /// Unwraps a payload.
    pub fn parse(module: &[u32]) -> Result<Self> {
        let strings = after_marker(module).ok_or_else(|| Error::invalid("the module is not a vkguest payload"))?;
        let mut data = read_strings(strings)?;
        let header = *data.first_chunk::<HEADER_BYTES>().ok_or_else(|| damaged("its header is missing"))?;
        let [v0, v1, guest, stage, l0, l1, l2, l3, hash @ ..] = header;

        let version = u16::from_le_bytes([v0, v1]);
        let guest = Guest::numbered(guest).ok_or_else(|| Error::unsupported(format_args!("guest number {guest}")))?;
        if !(1..=guest.version).contains(&version) {
            return Err(Error::unsupported(format_args!("payload format version {version}")));
        }
        let length = u32::from_le_bytes([l0, l1, l2, l3]) as usize;
        if data.len() - HEADER_BYTES < length {
            return Err(damaged("it is cut short"));
        }
        data.truncate(HEADER_BYTES + length);
        let hash = PayloadHash(hash);
        if hash != PayloadHash::of(&mut data) {
            return Err(damaged("its checksum does not match"));
        }
        data.drain(..HEADER_BYTES);

        let stage =
            STAGES.get(usize::from(stage)).ok_or_else(|| Error::unsupported(format_args!("stage number {stage}")))?;
        Ok(Self { guest, version, stage: *stage, hash, body: data })
    }

    /// The stage that it was packed for.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The name by which logs, dumps and replacements know it.
    pub fn hash(&self) -> PayloadHash {
        self.hash
    }

    /// The bindings that the pipeline layout must have, so that a stored payload can get its pipeline at start-up.
    pub fn resources(&self) -> Result<Vec<Resource>> {
        (self.guest.resources)(self)
    }

    /// The size in bytes of the guest's code and of what was packed with it.
    pub fn size(&self) -> usize {
        self.body.len()
    }

    /// Wraps a front end's `body` in a SPIR-V module that has no inputs or outputs.
    #[cfg(test)]
    pub(crate) fn wrap(guest: &Guest, stage: Stage, body: &[u8]) -> Vec<u32> {
        Self::wrap_with_interface(guest, stage, &Interface::default(), body)
    }

    /// Wraps a front end's `body` in a SPIR-V module that fits the pipeline as the shader would.
    pub(crate) fn wrap_with_interface(guest: &Guest, stage: Stage, interface: &Interface, body: &[u8]) -> Vec<u32> {
        let mut data = Vec::with_capacity(HEADER_BYTES + body.len() + GROUP_BYTES);
        data.extend(guest.version.to_le_bytes());
        data.extend([guest.number, stage as u8]);
        data.extend((body.len() as u32).to_le_bytes());
        data.resize(HEADER_BYTES, 0);
        data.extend_from_slice(body);
        let hash = PayloadHash::of(&mut data);
        data[FIELDS_BYTES..HEADER_BYTES].copy_from_slice(&hash.0);
        data.resize(data.len().next_multiple_of(GROUP_BYTES), 0);

        stub::build(stage, interface, data.len() / 3, |module| {
            module.extend(MARKER);
            write_strings(&data, module);
        })
    }
}

fn damaged(how: &str) -> Error {
    Error::invalid(format!("the payload is damaged: {how}"))
}

/// The instructions that follow the marker, if there is one.
fn after_marker(module: &[u32]) -> Option<&[u32]> {
    if *module.first()? != MAGIC_NUMBER {
        return None;
    }
    let mut rest = module.get(SPIRV_HEADER_WORDS..)?;
    for _ in 0..MARKER_REACH {
        let first = *rest.first()?;
        if first == MARKER[0] {
            return rest.strip_prefix(&MARKER);
        }
        rest = rest.get((first >> 16) as usize..)?;
    }
    None
}

// Each character holds six bits, so that the text is ASCII with no NUL. Three words keep the low
// six bits of their bytes in place and a fourth collects the rest, which costs a few shifts.
const LOW_SIX: u32 = 0x3f3f_3f3f;
const LOW_TWO: u32 = 0x0303_0303;
const LETTERS: u32 = 0x4040_4040;

fn write_strings(data: &[u8], module: &mut Vec<u32>) {
    for string in data.as_chunks::<GROUP_BYTES>().0.chunks(GROUPS_PER_STRING) {
        module.push((string.len() as u32 * 4 + 2) << 16 | Op::SourceExtension as u32);
        module.extend(string.iter().flat_map(|group| {
            let [a, b, c] = bytemuck::cast::<_, [u32; 3]>(*group).map(u32::from_le);
            let high = (a >> 6 & LOW_TWO) | (b >> 6 & LOW_TWO) << 2 | (c >> 6 & LOW_TWO) << 4;
            [a, b, c, high].map(|word| word & LOW_SIX | LETTERS)
        }));
        module.push(0);
    }
}

fn read_strings(mut rest: &[u32]) -> Result<Vec<u8>> {
    let mut groups = Vec::with_capacity(rest.len() / 4);
    while let Some(&first) = rest.first().filter(|first| **first & 0xffff == Op::SourceExtension as u32) {
        let Some(([_, text @ .., 0], after)) = rest.split_at_checked((first >> 16) as usize) else {
            return Err(damaged("it is cut short"));
        };
        groups.extend(text.as_chunks::<4>().0.iter().map(|&[a, b, c, high]| {
            let join = |low: u32, shift: u32| (low & LOW_SIX | (high >> shift & LOW_TWO) << 6).to_le();
            bytemuck::cast::<_, [u8; GROUP_BYTES]>([join(a, 0), join(b, 2), join(c, 4)])
        }));
        rest = after;
    }
    Ok(groups.into_flattened())
}

#[cfg(test)]
mod tests;
