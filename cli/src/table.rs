//! Aligned text for the terminal: tables and progress bars.

use std::fmt;

use indicatif::{ProgressBar, ProgressStyle};

/// Rows under a heading. A cell that starts with a digit stands to the right of its column.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(heading: &[&str]) -> Self {
        Self(vec![heading.iter().map(|&cell| cell.to_owned()).collect()])
    }

    pub fn row(&mut self, cells: &[&dyn fmt::Display]) {
        self.0.push(cells.iter().map(ToString::to_string).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = |index: usize| self.0.iter().filter_map(move |row| row.get(index));
        let layout: Vec<_> = (0..self.0[0].len())
            .map(|index| {
                let width = column(index).map(|cell| cell.chars().count()).max().unwrap_or(0);
                (width, column(index).skip(1).all(|cell| cell.chars().next().is_none_or(|c| c.is_ascii_digit())))
            })
            .collect();
        for row in &self.0 {
            let pad =
                |(cell, &(width, right))| if right { format!("{cell:>width$}") } else { format!("{cell:width$}") };
            let cells: Vec<String> = row.iter().zip(&layout).map(pad).collect();
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// A bar of `steps` steps on standard error, shown if that is a terminal.
pub fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is well-formed");
    ProgressBar::new(steps as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}
