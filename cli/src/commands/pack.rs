//! `vkguest pack`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::input::{Input, InputArguments};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputArguments,
    /// Where to write the payload
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(Arguments { input: named, output }: &Arguments) -> Result<()> {
    named.check_output(output)?;
    let input = Input::open(&named.path)?;
    let shader = input.one_stage(named.stage).and_then(|stage| input.pack(stage));
    let shader = shader.with_context(|| named.path.display().to_string())?;
    shader.notes.iter().for_each(|note| eprintln!("vkguest: note: {note}"));
    crate::write_file(output, bytemuck::cast_slice(&shader.words))
}
