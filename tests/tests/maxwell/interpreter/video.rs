//! The video instructions, as PTX's manual gives them.

use super::text::{Line, Operand, Place, integer};
use super::{Thread, first_bit, holds, saturated, wrapped};

pub const NAMES: &str = "VADD VABSDIFF VMNMX VSHL VSHR VMAD VSET VSETP VABSDIFF4";

impl Thread<'_> {
    pub(super) fn video(&mut self, line: &Line) {
        let [.., to, a, mut b, c] = line.operands[..] else { panic!() };
        let signed =
            if line.name.starts_with("VABSDIFF") { line.has("SD") } else { !line.has("UD") && line.name != "VSET" };
        let result_type = |width: u32| format!("{}{width}", if signed { 'S' } else { 'U' });
        if line.name == "VABSDIFF4" {
            return self.write(to, self.byte_differences(line, [a, b, c], &result_type(8)));
        }
        let (shifts, is_number) = (line.name.starts_with("VSH"), matches!(b.place, Place::Text(_)));
        let usual = format!("{}{}", if shifts { 'U' } else { 'S' }, if is_number { 16 } else { 32 });
        let types = Some(line.types()).filter(|types| !types.is_empty()).unwrap_or(vec!["S32", &usual]);
        if let ("VADD", Place::Text(number)) = (line.name, b.place) {
            (b.negated, b.place) = (integer(number) < 0, Place::Text(number.trim_start_matches('-')));
        }
        let [x, y] = [(a, types[0]), (b, types[1])].map(|(operand, ty)| {
            wrapped(self.word(operand) >> first_bit(operand.part), ty) * if operand.negated { -1 } else { 1 }
        });
        let count = if line.has("W") { y % 32 } else { y.min(32) };
        let result = match line.name {
            "VADD" => x + y + i128::from(line.has("PO")),
            "VABSDIFF" => (x - y).abs(),
            "VMNMX" if line.has("MX") => x.max(y),
            "VMNMX" => x.min(y),
            "VSHL" => x << count,
            "VSHR" => x >> count,
            "VSET" => holds(line, Some(x.cmp(&y))).into(),
            "VSETP" => return self.set(line, holds(line, Some(x.cmp(&y)))),
            _ => {
                let ty =
                    if a.negated || c.negated || types.iter().any(|ty| ty.starts_with('S')) { "S32" } else { "U32" };
                let sum =
                    x * y + wrapped(self.word(c), ty) * if c.negated { -1 } else { 1 } + i128::from(line.has("PO"));
                let scaled = sum >> line.one_of("SHR_7 SHR_15").trim_start_matches("SHR_").parse().unwrap_or(0);
                return self.write(to, if line.has("SAT") { saturated(scaled, ty) } else { scaled } as u32);
            }
        };
        let merge = line.one_of("MRG_16H MRG_16L MRG_8B0 MRG_8B2 ACC MIN MAX");
        let (low, width) = match merge {
            "MRG_16H" => (16, 16),
            "MRG_16L" => (0, 16),
            "MRG_8B0" => (0, 8),
            "MRG_8B2" => (16, 8),
            _ => (0, 32),
        };
        let result = if line.has("SAT") { saturated(result, &result_type(width)) } else { result };
        let (z, mask) = (wrapped(self.word(c), &result_type(32)), ((1 << width) - 1) << low);
        let merged = match merge {
            "ACC" => result + z,
            "MIN" => result.min(z),
            "MAX" => result.max(z),
            _ => z & !mask | result << low & mask,
        };
        self.write(to, merged as u32);
    }

    fn byte_differences(&self, line: &Line, [a, b, c]: [Operand; 3], result_type: &str) -> u32 {
        let bytes = (u64::from(self.word(b)) << 32 | u64::from(self.word(a))).to_le_bytes();
        let second = if matches!(b.place, Place::Text(_)) { "4444" } else { "7654" };
        let types = Some(line.types()).filter(|types| !types.is_empty()).unwrap_or(vec!["S8"; 2]);
        let mask =
            line.suffixes.last().filter(|it| it.chars().all(|letter| "XYZW".contains(letter))).unwrap_or(&"XYZW");
        let mut result = self.word(c);
        for place in mask.chars().map(|letter| "XYZW".find(letter).unwrap()) {
            let [x, y] = [(a.part, "3210", types[0]), (b.part, second, types[1])].map(|(digits, usual, ty)| {
                let digit = if digits.is_empty() { usual } else { digits }.as_bytes()[3 - place] - b'0';
                wrapped(bytes[usize::from(digit)], ty)
            });
            let distance = if line.has("SAT") { saturated((x - y).abs(), result_type) } else { (x - y).abs() } as u32;
            let replaced = result & !(0xff << (8 * place)) | (distance & 0xff) << (8 * place);
            result = if line.has("ACC") { result.wrapping_add(distance) } else { replaced };
        }
        result
    }
}
