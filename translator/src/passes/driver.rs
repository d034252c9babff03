//! Runs a list of passes, and after each checks the budget, verifies the IR and reports it.

use super::traffic::Traffic;
use super::waves::Choice;
use crate::error::Result;
use crate::ir::{Program, verify};
use crate::{Options, Target};

/// A translation between its front end and its back end.
pub struct Job<'a> {
    pub program: Program,
    pub target: &'a Target,
    pub options: &'a Options,
    /// How the guest's waves were lowered, once they have been.
    pub choice: Choice,
    /// The order of the program's accesses to memory, once `visibility` has run.
    pub(super) traffic: Traffic,
}

/// One row of the list.
pub(super) struct Pass {
    pub name: &'static str,
    pub applies: fn(&Job<'_>) -> bool,
    pub run: fn(&mut Job<'_>) -> Result<()>,
}

/// Is told each pass's name and result.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str, &Program);

impl<'a> Job<'a> {
    pub fn new(program: Program, target: &'a Target, options: &'a Options) -> Self {
        Self { program, target, options, choice: Choice::NO_WAVES, traffic: Traffic::default() }
    }

    pub(super) fn run(&mut self, passes: &[Pass], observe: Observer<'_>) -> Result<()> {
        self.finish_phase("lift", observe)?;
        for pass in passes {
            if (pass.applies)(self) {
                (pass.run)(self)?;
                self.finish_phase(pass.name, observe)?;
            }
        }
        Ok(())
    }

    fn finish_phase(&self, name: &'static str, observe: Observer<'_>) -> Result<()> {
        self.program.check_budget()?;
        observe(name, &self.program);
        if cfg!(debug_assertions) {
            verify(&self.program).map_err(|error| error.at(format_args!("after {name}")))?;
        }
        Ok(())
    }

    /// Runs a pass that changes the program in place.
    pub(super) fn edit(&mut self, pass: impl FnOnce(&mut Program)) -> Result<()> {
        pass(&mut self.program);
        Ok(())
    }

    /// Runs a pass that makes a new program.
    pub(super) fn copy(&mut self, pass: impl FnOnce(&Self) -> Program) -> Result<()> {
        self.program = pass(self);
        Ok(())
    }

    /// Runs a pass that takes the program, and gives it or a new one back.
    pub(super) fn replace(&mut self, pass: impl FnOnce(Program, &'a Target) -> Result<Program>) -> Result<()> {
        self.program = pass(self.program.take(), self.target)?;
        Ok(())
    }
}
