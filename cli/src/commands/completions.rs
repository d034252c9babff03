//! `vkguest completions`.

use std::io::{Write, stdout};

use anyhow::Result;
use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell to write the script for
    shell: clap_complete::Shell,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    // The generator panics if its stream is closed, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut super::Command::command(), "vkguest", &mut script);
    Ok(stdout().write_all(&script)?)
}
