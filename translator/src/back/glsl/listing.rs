//! The statements of `main` and its variables. Each variable is declared in the innermost scope that
//! holds all its uses, and each construct is printed in the plainest form that GLSL has for it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{Expr, Kind, Ty};
use super::values::Reads;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Var(usize);

pub(super) struct Condition {
    pub test: Expr,
    pub reads: Reads,
}

struct Variable {
    name: String,
    ty: Ty,
    precise: bool,
    /// Its scope, and the first line there that needs it.
    home: Option<(usize, usize)>,
}

enum Line {
    Assign(Var, Expr),
    Do(String),
    Break,
    /// `otherwise` and `end` are lines; `breaks` tells whether a `break` inside leaves it.
    If {
        condition: Box<Condition>,
        otherwise: Option<usize>,
        end: usize,
        breaks: bool,
    },
    Else,
    Loop {
        scope: usize,
        end: usize,
        continues: bool,
    },
    End,
}

struct Scope {
    parent: usize,
    /// The `If` or `Loop` that it belongs to.
    line: usize,
    is_open: bool,
    breaks: bool,
    continues: bool,
}

pub(super) struct Listing {
    lines: Vec<Line>,
    variables: Vec<Variable>,
    scopes: Vec<Scope>,
    scope: usize,
    /// The length of the expressions so far.
    text_bytes: usize,
}

/// Deeper lines are indented no further, so that the text grows only with their number.
const DEEPEST_INDENT: usize = 16;

/// A chain of this many comparisons with constants becomes a `switch`.
const MIN_CASES: usize = 3;

/// The longest `if` that is printed on one line.
const ONE_LINE: usize = 100;

impl Listing {
    pub fn new() -> Self {
        let main = Scope { parent: 0, line: 0, is_open: true, breaks: false, continues: false };
        Self { lines: Vec::new(), variables: Vec::new(), scopes: vec![main], scope: 0, text_bytes: 0 }
    }

    /// About how long the text will be.
    pub fn bytes(&self) -> usize {
        /// Indentation, a type, a name and punctuation.
        const AROUND_EACH_LINE: usize = 32;
        self.text_bytes + AROUND_EACH_LINE * self.lines.len()
    }

    /// A new variable, whose name tells its type.
    pub fn variable(&mut self, ty: Ty) -> Var {
        let prefix = match ty.kind {
            _ if ty.components > 1 => "v",
            Kind::Void | Kind::Bool => "b",
            Kind::Uint => "u",
            Kind::Int => "i",
            Kind::Float => "f",
            Kind::Ulong | Kind::Long => "q",
            Kind::Double => "d",
        };
        self.named(ty, prefix)
    }

    pub fn named(&mut self, ty: Ty, prefix: &str) -> Var {
        let number = self.variables.len();
        self.variables.push(Variable { name: format!("{prefix}{number}"), ty, precise: false, home: None });
        Var(number)
    }

    pub fn name(&self, variable: Var) -> Expr {
        Expr::atom(&self.variables[variable.0].name, self.ty(variable))
    }

    pub fn ty(&self, variable: Var) -> Ty {
        self.variables[variable.0].ty
    }

    pub fn assign(&mut self, variable: Var, value: Expr, reads: &Reads) {
        self.text_bytes += value.text.len();
        self.variables[variable.0].precise |= reads.rounds;
        self.touch(variable);
        self.push(Line::Assign(variable, value.cast_loosely(self.ty(variable))), reads);
    }

    /// Adds a statement, given without its semicolon.
    pub fn add(&mut self, statement: String, reads: &Reads) {
        self.text_bytes += statement.len();
        self.push(Line::Do(statement), reads);
    }

    pub fn add_break(&mut self) {
        self.scopes[self.scope].breaks = true;
        self.lines.push(Line::Break);
    }

    pub fn add_continue(&mut self) {
        self.scopes[self.scope].continues = true;
        self.lines.push(Line::Do("continue".into()));
    }

    pub fn open_if(&mut self, Condition { test, reads }: Condition, when: bool) {
        reads.variables.iter().for_each(|&variable| self.touch(variable));
        self.text_bytes += test.text.len();
        let condition = Box::new(Condition { test: if when { test } else { test.negated() }, reads });
        self.open_scope(self.lines.len());
        self.lines.push(Line::If { condition, otherwise: None, end: 0, breaks: false });
    }

    pub fn open_else(&mut self) {
        let (start, here) = (self.scopes[self.scope].line, self.lines.len());
        let Line::If { condition, otherwise, .. } = &mut self.lines[start] else { return };
        if here == start + 1 {
            condition.test = condition.test.clone().negated();
            return;
        }
        *otherwise = Some(here);
        self.close_scope();
        self.open_scope(start);
        self.lines.push(Line::Else);
    }

    pub fn open_loop(&mut self) {
        self.open_scope(self.lines.len());
        self.lines.push(Line::Loop { scope: self.scope, end: 0, continues: false });
    }

    pub fn close(&mut self) {
        let start = self.scopes[self.scope].line;
        self.close_scope();
        let empty_else = self.lines.pop_if(|last| matches!(last, Line::Else)).is_some();
        let here = self.lines.len();
        match &mut self.lines[start] {
            Line::If { .. } if here == start + 1 => return self.lines.truncate(start),
            Line::If { otherwise, end, .. } => (*otherwise, *end) = (otherwise.filter(|_| !empty_else), here),
            Line::Loop { end, .. } => *end = here,
            _ => {}
        }
        self.lines.push(Line::End);
    }

    /// Closes a guard's `if`. Around a single load, it becomes `x = guard ? load : 0`.
    pub fn close_guard(&mut self) {
        let start = self.scopes[self.scope].line;
        if let [.., Line::Assign(first, zero), Line::If { condition, .. }, Line::Assign(second, value)] =
            &mut self.lines[..]
            && first == second
            && condition.test.text.len() + value.text.len() <= ONE_LINE
        {
            *zero = Expr::choice(condition.test.clone(), value.clone(), zero.clone(), self.variables[first.0].ty);
            self.lines.truncate(start + 1);
        }
        self.close();
    }

    fn push(&mut self, line: Line, reads: &Reads) {
        reads.variables.iter().for_each(|&variable| self.touch(variable));
        self.lines.push(line);
    }

    /// Moves a variable's declaration outward until the next line can see it.
    fn touch(&mut self, variable: Var) {
        let home = self.variables[variable.0].home.get_or_insert((self.scope, self.lines.len()));
        while let Scope { parent, line, is_open: false, .. } = self.scopes[home.0] {
            *home = (parent, line);
        }
    }

    fn open_scope(&mut self, line: usize) {
        self.scopes.push(Scope { parent: self.scope, line, is_open: true, breaks: false, continues: false });
        self.scope = self.scopes.len() - 1;
    }

    fn close_scope(&mut self) {
        let Scope { parent, line, breaks: has_break, continues: has_continue, .. } = self.scopes[self.scope];
        self.scopes[self.scope].is_open = false;
        self.scope = parent;
        match &mut self.lines[line] {
            Line::Loop { continues, .. } => *continues = has_continue,
            Line::If { breaks, .. } => {
                *breaks |= has_break;
                self.scopes[parent].breaks |= has_break;
                self.scopes[parent].continues |= has_continue;
            }
            _ => {}
        }
    }

    pub fn print(&self, out: &mut String) {
        let mut printer = Printer { listing: self, declared: FxHashMap::default(), forms: FxHashMap::default() };
        for (number, variable) in self.variables.iter().enumerate() {
            if let Some((_, line)) = variable.home {
                printer.declared.entry(line).or_default().push(Var(number));
            }
        }
        out.push_str("void main() {\n");
        let mut depth = 1;
        for at in 0..self.lines.len() {
            for line in printer.text(at).lines() {
                depth -= usize::from(line.starts_with('}'));
                let is_label = line.ends_with(':');
                out.extend(std::iter::repeat_n("    ", DEEPEST_INDENT.min(depth - usize::from(is_label))));
                out.extend([line, "\n"]);
                depth += usize::from(line.ends_with('{'));
            }
        }
        out.push_str("}\n");
    }
}

struct Printer<'a> {
    listing: &'a Listing,
    /// The variables that each line is the first to need.
    declared: FxHashMap<usize, Vec<Var>>,
    /// The text of lines whose form an earlier line has decided.
    forms: FxHashMap<usize, String>,
}

/// One `if` of a chain.
struct Link<'a> {
    line: usize,
    test: &'a Expr,
    otherwise: Option<usize>,
    end: usize,
}

impl<'a> Printer<'a> {
    fn text(&mut self, at: usize) -> String {
        if let Some(form) = self.forms.remove(&at) {
            return form;
        }
        let line = &self.listing.lines[at];
        let mut by_type: Vec<(String, Vec<&str>)> = Vec::new();
        for &declared in self.declared.get(&at).into_iter().flatten() {
            let (ty, name) = (self.qualified_type(declared), &self.listing.variables[declared.0].name);
            match by_type.iter_mut().find(|(known, _)| *known == ty) {
                _ if matches!(line, Line::Assign(to, _) if *to == declared) => {}
                Some((_, names)) => names.push(name),
                None => by_type.push((ty, vec![name])),
            }
        }
        let groups = by_type.iter().flat_map(|(ty, names)| names.chunks(12).map(move |names| (ty, names.join(", "))));
        let declarations: String = groups.map(|(ty, names)| format!("{ty} {names};\n")).collect();
        declarations
            + &match *line {
                Line::If { breaks, .. } => self.chain(at, breaks),
                Line::Loop { scope, end, continues } => self.repetition(at, scope, end, continues),
                Line::Else => "} else {".into(),
                Line::End => "}".into(),
                _ => self.simple(at).unwrap_or_default(),
            }
    }

    fn qualified_type(&self, variable: Var) -> String {
        let Variable { ty, precise, .. } = self.listing.variables[variable.0];
        format!("{}{ty}", if precise { "precise " } else { "" })
    }

    /// A statement that holds no other.
    fn simple(&self, at: usize) -> Option<String> {
        Some(match &self.listing.lines[at] {
            Line::Assign(to, value) => {
                let name = &self.listing.variables[to.0].name;
                match value.split() {
                    _ if self.declared.get(&at).is_some_and(|declared| declared.contains(to)) => {
                        format!("{} {name} = {value};", self.qualified_type(*to))
                    }
                    Some((left, "+", "1")) if left == name => format!("{name}++;"),
                    _ if value.ty.kind == Kind::Bool => format!("{name} = {value};"),
                    Some((left, operator, right)) if left == name => format!("{name} {operator}= {};", bare(right)),
                    Some((left, operator @ ("+" | "*" | "&" | "|" | "^"), right)) if right == name => {
                        format!("{name} {operator}= {};", bare(left))
                    }
                    _ => format!("{name} = {value};"),
                }
            }
            Line::Do(statement) => format!("{statement};"),
            Line::Break => "break;".into(),
            _ => return None,
        })
    }

    fn link(&self, line: usize) -> Option<Link<'a>> {
        let Line::If { condition, otherwise, end, .. } = self.listing.lines.get(line)? else { return None };
        Some(Link { line, test: &condition.test, otherwise: *otherwise, end: *end })
    }

    /// The `if` at `at`, with those that are the whole `else` of the one before.
    fn chain(&mut self, at: usize, breaks: bool) -> String {
        let next = |outer: &Link| {
            let inner = self.link(outer.otherwise? + 1)?;
            (inner.end + 1 == outer.end && !self.declared.contains_key(&inner.line)).then_some(inner)
        };
        let mut links: Vec<Link> = std::iter::successors(self.link(at), next).collect();
        let Some(&Link { test, otherwise, end, .. }) = links.first() else { return String::new() };
        if let Some(only) = self.simple(at + 1).filter(|_| end == at + 2 && !self.declared.contains_key(&(at + 1)))
            && test.text.len() + only.len() <= ONE_LINE
        {
            self.hide([at + 1, end]);
            return format!("if ({test}) {only}");
        }
        if otherwise.is_none() && self.is_followed_by_opposite(at, end) {
            self.forms.extend([(end, "} else {".into()), (end + 1, String::new())]);
        }
        let selector = test.split().map_or("", |(left, ..)| left);
        let mut seen = FxHashSet::default();
        let labels = links.iter().map_while(|link| case_label(link.test, selector).filter(|&label| seen.insert(label)));
        let labels: Vec<&str> = labels.collect();
        // In a `switch`, a `break` would no longer leave the loop.
        let is_switch = labels.len() >= MIN_CASES && !breaks && otherwise.is_some();
        if is_switch {
            links.truncate(labels.len());
            self.forms
                .extend(links.last().and_then(|last| last.otherwise).map(|line| (line, "break;\ndefault:".into())));
        }
        for (index, link) in links.iter().enumerate().skip(1) {
            self.hide([link.line - 1, link.end]);
            let form = if is_switch {
                format!("break;\ncase {}:", labels[index])
            } else {
                format!("}} else if ({}) {{", link.test)
            };
            self.forms.insert(link.line, form);
        }
        if is_switch { format!("switch ({selector}) {{\ncase {}:", labels[0]) } else { format!("if ({test}) {{") }
    }

    /// Whether the `if` from `at` to `end` tests a variable, and the next line is an `if` on its opposite.
    fn is_followed_by_opposite(&self, at: usize, end: usize) -> bool {
        let lines = &self.listing.lines;
        let (Line::If { condition, .. }, Some(next)) = (&lines[at], self.link(end + 1)) else { return false };
        let [tested] = condition.reads.variables[..] else { return false };
        condition.test.text.trim_start_matches('!') == self.listing.variables[tested.0].name
            && next.test.text == condition.test.clone().negated().text
            && next.otherwise.is_none()
            && !self.declared.contains_key(&next.line)
            && !self.forms.contains_key(&next.line)
            && !lines[at..end].iter().any(|line| matches!(line, Line::Assign(to, _) if *to == tested))
    }

    /// The loop at `at`, with a first or last `if (..) break;` as its condition.
    fn repetition(&mut self, at: usize, scope: usize, end: usize, continues: bool) -> String {
        let listing = self.listing;
        let exit = |line: usize| match listing.lines.get(line..line + 3)? {
            [Line::If { condition, .. }, Line::Break, Line::End] => Some(condition),
            _ => None,
        };
        let is_outside = |variable: &Var| listing.variables[variable.0].home.is_some_and(|(home, _)| home < scope);
        if let Some(condition) = exit(at + 1) {
            self.hide(at + 1..at + 4);
            return format!("while ({}) {{", condition.test.clone().negated());
        }
        match end.checked_sub(3).filter(|&line| line > at && !continues).and_then(exit) {
            Some(condition) if condition.reads.variables.iter().all(is_outside) => {
                self.hide(end - 3..end);
                self.forms.insert(end, format!("}} while ({});", condition.test.clone().negated()));
                "do {".into()
            }
            _ => "while (true) {".into(),
        }
    }

    fn hide(&mut self, lines: impl IntoIterator<Item = usize>) {
        self.forms.extend(lines.into_iter().map(|line| (line, String::new())));
    }
}

/// An operand without the parentheses that enclose all of it.
fn bare(operand: &str) -> &str {
    let stays_open = |inner: &&str| {
        let step =
            |depth: u32, byte| if byte == b')' { depth.checked_sub(1) } else { Some(depth + u32::from(byte == b'(')) };
        inner.bytes().try_fold(0, step).is_some()
    };
    operand.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).filter(stays_open).unwrap_or(operand)
}

/// The constant, if `test` compares `selector` with a 32-bit integer.
fn case_label<'a>(test: &'a Expr, selector: &str) -> Option<&'a str> {
    let (left, operator, right) = test.split()?;
    let is_word = right.parse::<i32>().is_ok() || right.starts_with("0x") && !right.contains([' ', 'l']);
    (left == selector && operator == "==" && is_word).then_some(right)
}
