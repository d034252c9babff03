//! A small DXBC assembler, for the syntax that `vkguest inspect` prints. It panics on a mistake.
//!
//! It shares the translator's tables, so `vkd3d-compiler` is what shows that they are right.

#[path = "../../../translator/src/front/d3d/dxbc/syntax.rs"]
mod syntax;

pub use syntax::OPCODES;
use syntax::{FILES, File, Group, Info, KINDS, Opcode, RETURN_TYPES, SYSTEM_VALUES};

const EXTENDED: u32 = 1 << 31;

/// The container for a listing. Lines may also end with `;`.
pub fn assemble(listing: &str) -> Vec<u8> {
    container(&parts(listing))
}

pub fn parts(listing: &str) -> Vec<(&'static [u8; 4], Vec<u8>)> {
    let lines = listing.lines().flat_map(|line| line.split("//").next().unwrap().split(';')).map(str::trim);
    let (elements, code): (Vec<_>, Vec<_>) =
        lines.filter(|line| !line.is_empty()).partition(|line| line.starts_with('.'));
    let [kind, major, minor] = code[0].split('_').collect::<Vec<_>>()[..] else { panic!("no version: {}", code[0]) };
    let mut tokens = vec![position(KINDS, kind).unwrap() << 16 | number(major) << 4 | number(minor), 0];
    tokens.extend(code[1..].iter().flat_map(|line| instruction(line)));
    tokens[1] = tokens.len() as u32;

    let signature = |directive, streams| signature(&elements, directive, streams, listing);
    let mut parts = vec![(b"ISGN", signature(".input", false))];
    parts.push(if kind == "gs" {
        (b"OSG5", signature(".output", true))
    } else {
        (b"OSGN", signature(".output", false))
    });
    if matches!(kind, "hs" | "ds") {
        parts.push((b"PCSG", signature(".patch", false)));
    }
    parts.push((if major == "4" { b"SHDR" } else { b"SHEX" }, bytes(&tokens)));
    parts
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    bytemuck::cast_slice(words).to_vec()
}

pub fn container(parts: &[(&[u8; 4], Vec<u8>)]) -> Vec<u8> {
    let (mut offsets, mut contents) = (Vec::new(), Vec::new());
    let start = 32 + 4 * parts.len();
    for (tag, part) in parts {
        offsets.push((start + contents.len()) as u32);
        contents.extend([&tag[..], &bytes(&[part.len() as u32]), part].concat());
    }
    let signed = [bytes(&[1, (start + contents.len()) as u32, parts.len() as u32]), bytes(&offsets), contents].concat();
    [b"DXBC", &bytes(&checksum(&signed))[..], &signed].concat()
}

/// MD5, but with a last block that has the length at both its ends. The peer checks it.
fn checksum(data: &[u8]) -> [u32; 4] {
    let bits = 8 * data.len() as u32;
    let (whole, rest) = data.split_at(data.len() & !63);
    let mut rest = [rest, &[0x80]].concat();
    let mut message = whole.to_vec();
    if rest.len() > 56 {
        rest.resize(64, 0);
        message.append(&mut rest);
    }
    rest.resize(56, 0);
    message.extend([bytes(&[bits]), rest, bytes(&[bits >> 2 | 1])].concat());

    message.chunks(64).fold([0x6745_2301u32, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476], |state, block| {
        let block: [u32; 16] = bytemuck::pod_read_unaligned(block);
        let mixed = (0..64).fold(state, |[a, b, c, d], step| {
            let (mix, word, rotations) = match step / 16 {
                0 => (b & c | !b & d, step, [7, 12, 17, 22]),
                1 => (d & b | !d & c, 5 * step + 1, [5, 9, 14, 20]),
                2 => (b ^ c ^ d, 3 * step + 5, [4, 11, 16, 23]),
                _ => (c ^ (b | !d), 7 * step, [6, 10, 15, 21]),
            };
            let constant = ((step as f64 + 1.0).sin().abs() * 2f64.powi(32)) as u32;
            let sum = [mix, constant, block[word % 16]].into_iter().fold(a, u32::wrapping_add);
            [d, b.wrapping_add(sum.rotate_left(rotations[step % 4])), b, c]
        });
        std::array::from_fn(|index| state[index].wrapping_add(mixed[index]))
    })
}

/// From lines such as `.input TEXCOORD 0 1.xy float`, which may end with a stream.
fn signature(lines: &[&str], directive: &str, streams: bool, listing: &str) -> Vec<u8> {
    let elements = lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let elements: Vec<_> = elements.filter(|words| words[0] == directive).collect();
    let names_start = 8 + elements.len() * if streams { 28 } else { 24 };
    let (mut words, mut names) = (vec![elements.len() as u32, 8], Vec::new());
    for element in &elements {
        let (name, index, (register, letters)) = (element[1], number(element[2]), element[3].split_once('.').unwrap());
        let scalar = position(&["", "uint", "sint", "float"], element[4]).unwrap();
        let used = if directive == ".input" { mask(letters) << 8 } else { 0 };
        words.extend(streams.then(|| element.get(5).map_or(0, |stream| number(stream))));
        words.extend([(names_start + names.len()) as u32, index, system_value(name, index, listing), scalar]);
        words.extend([number(register), mask(letters) | used]);
        names.extend(name.bytes().chain([0]));
    }
    names.resize(names.len().next_multiple_of(4), 0);
    [bytes(&words), names].concat()
}

/// The `D3D_NAME` of a semantic.
fn system_value(name: &str, index: u32, listing: &str) -> u32 {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "", "SV_Position", "SV_ClipDistance", "SV_CullDistance", "SV_RenderTargetArrayIndex", "SV_ViewportArrayIndex",
        "SV_VertexID", "SV_PrimitiveID", "SV_InstanceID", "SV_IsFrontFace", "SV_SampleIndex",
    ];
    let has_domain = |domain| listing.contains(&format!("dcl_tessellator_domain {domain}"));
    match name {
        "SV_TessFactor" if has_domain("isoline") => 16 - index,
        "SV_TessFactor" => 11 + 2 * u32::from(has_domain("tri")),
        "SV_InsideTessFactor" => 12 + 2 * u32::from(has_domain("tri")),
        _ => position(NAMES, name).unwrap_or(0),
    }
}

fn position(names: &[&str], name: &str) -> Option<u32> {
    names.iter().position(|&known| known == name).map(|index| index as u32)
}

fn number(text: &str) -> u32 {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse::<i64>().map(|value| value as u32).or(text.parse().map(f32::to_bits)).ok(),
    };
    parsed.unwrap_or_else(|| panic!("{text:?} is not a number"))
}

fn component(letter: char) -> u32 {
    "xyzw".find(letter).unwrap() as u32
}

fn mask(letters: &str) -> u32 {
    letters.chars().map(|letter| 1 << component(letter)).sum()
}

/// Splits at each separator that is outside brackets.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let outside = |letter| {
        depth += i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
        depth == 0 && letter == separator
    };
    text.split(outside).map(str::trim).filter(|piece| !piece.is_empty()).collect()
}

/// The bits of the opcode token that `word` stands for.
fn field(info: &Info, word: &str) -> Option<u32> {
    info.fields.iter().find_map(|field| {
        let value = if field.names.iter().all(|name| name.is_empty()) {
            word.parse().ok()
        } else {
            position(field.names, word)
        }?;
        assert!(value >> field.bits == 0, "{word} does not fit");
        Some(value << field.shift)
    })
}

fn instruction(line: &str) -> Vec<u32> {
    let (mnemonic, mut rest) = line.split_once(' ').unwrap_or((line, ""));
    let suffixes =
        |info: &Info| mnemonic.strip_prefix(info.name).filter(|rest| rest.is_empty() || rest.starts_with('_'));
    let info = OPCODES.iter().flatten().filter(|info| suffixes(info).is_some()).max_by_key(|info| info.name.len());
    let info = info.unwrap_or_else(|| panic!("unknown instruction: {line}"));

    let mut words = vec![info.opcode as u32];
    for suffix in split(suffixes(info).unwrap(), '_') {
        if let Some(offsets) = suffix.strip_prefix("aoffimmi(") {
            let offsets = offsets.trim_end_matches(')').split(',').zip([9, 13, 17]);
            words[0] |= EXTENDED;
            words.push(offsets.fold(1, |token, (texels, shift)| token | (number(texels) & 0xf) << shift));
        } else if let Some(resource) = suffix.strip_prefix("indexable(") {
            // The dimension, the stride and the return type, as numbers.
            let numbers: Vec<_> = resource.trim_end_matches(')').split(',').map(number).collect();
            words[0] |= EXTENDED;
            words.extend([EXTENDED | 2 | numbers[0] << 6 | numbers[1] << 11, 3 | (numbers[2] * 0x1111) << 6]);
        } else {
            words[0] |= field(info, suffix).unwrap_or_else(|| panic!("unknown suffix {suffix}: {line}"));
        }
    }
    while let (word, after) = rest.trim_start().split_once(' ').unwrap_or((rest.trim_start(), ""))
        && info.group == Group::Declaration
        && let Some(bits) = field(info, word).filter(|_| !word.is_empty())
    {
        (words[0], rest) = (words[0] | bits, after);
    }

    let pieces = split(rest, ',');
    assert!(pieces.len() >= info.shape.len(), "too few operands: {line}");
    for (index, piece) in pieces.into_iter().enumerate() {
        match info.shape.get(index) {
            Some(b'v') => words.push(position(SYSTEM_VALUES, piece).unwrap()),
            Some(b't') => words.push(position(RETURN_TYPES, piece).unwrap() * 0x1111),
            Some(letter) if index < info.operands => words.extend(operand(piece, letter.eq_ignore_ascii_case(&b'd'))),
            None if info.opcode == Opcode::Fcall && index == 1 => words.extend(operand(piece, false)),
            _ => words.push(number(piece)),
        }
    }
    if info.opcode == Opcode::Customdata {
        words.insert(1, words.len() as u32 + 1);
    } else {
        words[0] |= (words.len() as u32) << 24;
    }
    words
}

fn operand(text: &str, is_destination: bool) -> Vec<u32> {
    let modifiers = u32::from(text.starts_with('-')) | u32::from(text.ends_with('|')) << 1;
    let text = text.trim_matches(['-', '|']);
    let (name, rest) = text.split_at(text.find(|letter: char| !letter.is_alphabetic()).unwrap_or(text.len()));
    let file =
        FILES.iter().flatten().find(|(_, known)| *known == name).unwrap_or_else(|| panic!("unknown operand {text}")).0;
    let (mut token, mut words) = ((file as u32) << 12, Vec::new());

    if let Some(values) = rest.strip_prefix('(') {
        let values = split(values.trim_end_matches(')'), ',');
        token |= if values.len() == 1 { 1 } else { 2 };
        for value in values {
            match file {
                File::Immediate64 => words.extend(bytemuck::cast::<f64, [u32; 2]>(value.parse().unwrap())),
                _ => words.push(number(value)),
            }
        }
    } else {
        let (indices, letters) =
            rest.rsplit_once('.').filter(|(_, letters)| !letters.contains(']')).unwrap_or((rest, ""));
        token |= selection(letters, is_destination, name);
        for (dimension, index) in (0..).zip(indices_of(indices)) {
            token += 1 << 20;
            match index.rsplit_once(" + ") {
                Some((relative, offset)) => {
                    token |= 3 << (22 + 3 * dimension);
                    words.push(number(offset));
                    words.extend(operand(relative, false));
                }
                None => words.push(number(index)),
            }
        }
    }
    let head = if modifiers == 0 { vec![token] } else { vec![token | EXTENDED, modifiers << 6 | 1] };
    [head, words].concat()
}

/// `0[r1.x + 2][3]` has three.
fn indices_of(text: &str) -> Vec<&str> {
    let (first, mut rest) = text.split_at(text.find('[').unwrap_or(text.len()));
    let mut indices = Vec::from_iter((!first.is_empty()).then_some(first));
    while !rest.is_empty() {
        let mut depth = 0;
        let end = rest.find(|letter| {
            depth += i32::from(letter == '[') - i32::from(letter == ']');
            depth == 0
        });
        let (index, after) = rest.split_at(end.unwrap() + 1);
        indices.push(&index[1..index.len() - 1]);
        rest = after;
    }
    indices
}

/// The low twelve bits of an operand token.
fn selection(letters: &str, is_destination: bool, file_name: &str) -> u32 {
    let components: Vec<u32> = letters.chars().map(component).collect();
    match components[..] {
        // Registers such as `vPrim` and `oDepth` have one component, and resources have none.
        [] => u32::from(file_name.starts_with(['v', 'o'])),
        _ if is_destination => 2 | mask(letters) << 4,
        [only] => 2 | 2 << 2 | only << 4,
        [.., last] => (0..4).fold(2 | 1 << 2, |token, at| token | components.get(at).unwrap_or(&last) << (4 + 2 * at)),
    }
}
