//! What each variable holds at the end of each block, as far as that has been written or looked up.
//!
//! Most variables are used in few blocks, which lie close together. So a variable has a *page* for each run of
//! blocks that uses it, and remembers the latest. A small program never needs the map that holds the others.

use rustc_hash::FxHashMap;

use super::{Block, Deferred, Handle, Table, Type, Variable};

const PAGE_BLOCKS: usize = 32;

/// It holds `NONE` for a block that has no definition.
type Page = [Deferred; PAGE_BLOCKS];

#[derive(Clone, Copy)]
struct Row {
    ty: Type,
    /// Which run of blocks its latest page is for, counted from 1; or 0, if it has no page.
    run: u16,
    page: u32,
    /// When it was last assigned, by the caller's clock.
    written: u32,
}

pub(super) struct Definitions {
    rows: Table<Variable, Row>,
    pages: Vec<Page>,
    /// Every page that has been replaced as a variable's latest, by its run.
    earlier: FxHashMap<(Variable, u16), u32>,
}

/// The run that holds `block`, and its place there. The budget allows a quarter as many runs as can be counted.
#[inline]
fn locate(block: Block) -> (u16, usize) {
    ((block.index() / PAGE_BLOCKS + 1) as u16, block.index() % PAGE_BLOCKS)
}

impl Definitions {
    pub fn new() -> Self {
        Self { rows: Table::with_capacity(512), pages: Vec::with_capacity(128), earlier: FxHashMap::default() }
    }

    /// The first of `count` new variables.
    pub fn declare(&mut self, ty: Type, count: usize) -> Variable {
        self.rows.push_copies(Row { ty, run: 0, page: 0, written: 0 }, count)
    }

    #[inline]
    pub fn ty(&self, variable: Variable) -> Type {
        self.rows[variable].ty
    }

    #[inline]
    pub fn last_written(&self, variable: Variable) -> u32 {
        self.rows[variable].written
    }

    /// How many definitions there is room for.
    pub fn len(&self) -> usize {
        self.pages.len() * PAGE_BLOCKS
    }

    /// `NONE` if the block has no definition.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get(&self, block: Block, variable: Variable) -> Deferred {
        let (row, (run, place)) = (&self.rows[variable], locate(block));
        let page = match row.run {
            latest if latest == run => Some(row.page),
            0 => None,
            _ => self.earlier_page(variable, run),
        };
        page.map_or(Deferred::NONE, |page| self.pages[page as usize][place])
    }

    /// As [`Self::set`], for a new value and not for one that a search has found.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn assign(&mut self, block: Block, variable: Variable, value: Deferred, time: u32) {
        self.rows[variable].written = time;
        self.set(block, variable, value);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn set(&mut self, block: Block, variable: Variable, value: Deferred) {
        let (row, (run, place)) = (&self.rows[variable], locate(block));
        let page = if row.run == run { row.page } else { self.turn_to(variable, run) };
        self.pages[page as usize][place] = value;
    }

    #[inline(never)]
    fn earlier_page(&self, variable: Variable, run: u16) -> Option<u32> {
        self.earlier.get(&(variable, run)).copied()
    }

    #[inline(never)]
    fn turn_to(&mut self, variable: Variable, run: u16) -> u32 {
        let row = self.rows[variable];
        let known = if row.run == 0 { None } else { self.put_aside(variable, run) };
        let page = known.unwrap_or_else(|| {
            self.pages.push([Deferred::NONE; PAGE_BLOCKS]);
            self.pages.len() as u32 - 1
        });
        self.rows[variable] = Row { run, page, ..row };
        page
    }

    /// Keeps a variable's latest page, and gives the one for `run`, if it has had one.
    #[cold]
    fn put_aside(&mut self, variable: Variable, run: u16) -> Option<u32> {
        let Row { run: latest, page, .. } = self.rows[variable];
        self.earlier.insert((variable, latest), page);
        self.earlier_page(variable, run)
    }
}
