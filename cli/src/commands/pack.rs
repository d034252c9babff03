//! `vkguest pack`.

use std::path::PathBuf;

use anyhow::Result;

use super::input::InputArguments;
use super::output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputArguments,
    /// Where to write the payload; - is standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(Arguments { input, output: path }: &Arguments) -> Result<()> {
    output::check_apart(path, &input.path)?;
    let shader = input.with_one(input.open()?, |shader| shader.pack(input))?;
    shader.notes.iter().for_each(|note| tell!("vkguest: note: {note}"));
    output::write(path, bytemuck::cast_slice(&shader.words))
}
