//! Names for people. They travel beside a program, so that translating to SPIR-V pays nothing for them.

/// What a guest calls the resource at one binding. Each name is an identifier of the front end's own making.
pub struct Label {
    pub set: u32,
    pub binding: u32,
    pub name: String,
    /// For a uniform buffer, the name of each word, as far as they have names.
    pub words: Vec<String>,
}
