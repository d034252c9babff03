//! A shader's files in the dump folder and in the replacement folder, which may be one folder.
//!
//! `NAME.sums` has the checksum of each file that the layer has written for a shader. A file that it does not list is
//! the user's. Only such a file is a replacement, and no such file is ever replaced or removed.

use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

const SPIRV_HEADER_WORDS: usize = 5;

pub struct ShaderFiles<'a> {
    pub folder: &'a Path,
    pub name: &'a str,
}

impl ShaderFiles<'_> {
    pub fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    /// The SPIR-V that the user has put in the shader's place, if there is any.
    pub fn replacement(&self) -> Result<Option<Vec<u32>>, String> {
        let path = self.path("spv");
        let unreadable = |error| format!("cannot read the replacement {path:?} as SPIR-V: {error}");
        let Some(bytes) = self.users("spv").map_err(unreadable)? else { return Ok(None) };
        match ash::util::read_spv(&mut Cursor::new(bytes)).map_err(unreadable)? {
            spirv if spirv.len() > SPIRV_HEADER_WORDS => Ok(Some(spirv)),
            _ => Err(format!("the replacement {path:?} is cut short")),
        }
    }

    /// Writes `NAME.EXTENSION`, or `NAME.new.EXTENSION` if the user has changed that.
    pub fn write(&self, extension: &str, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(self.folder)?;
        for extension in [extension, &format!("new.{extension}")] {
            match self.users(extension)? {
                None => return self.replace(extension, contents),
                Some(theirs) if theirs == contents => break,
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Removes a file that an earlier run wrote and that is no longer true.
    pub fn remove(&self, extension: &str) -> io::Result<()> {
        if self.users(extension)?.is_none() {
            if_present(fs::remove_file(self.path(extension)))?;
        }
        Ok(())
    }

    /// What a file holds, if it is the user's.
    fn users(&self, extension: &str) -> io::Result<Option<Vec<u8>>> {
        let contents = if_present(fs::read(self.path(extension)))?;
        Ok(contents.filter(|contents| !self.is_listed(&self.sum_line(extension, contents))))
    }

    /// Another device or process may be reading, so the sum comes first and the file appears whole.
    fn replace(&self, extension: &str, contents: &[u8]) -> io::Result<()> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let line = self.sum_line(extension, contents);
        if !self.is_listed(&line) {
            File::options().create(true).append(true).open(self.path("sums"))?.write_all(line.as_bytes())?;
        }
        let partial = self.path(&format!("{}-{}.partial", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed)));
        fs::write(&partial, contents)
            .and_then(|()| fs::rename(&partial, self.path(extension)))
            .inspect_err(|_| _ = fs::remove_file(&partial))
    }

    fn sum_line(&self, extension: &str, contents: &[u8]) -> String {
        format!("{}  {}.{extension}\n", blake3::hash(contents), self.name)
    }

    fn is_listed(&self, line: &str) -> bool {
        fs::read_to_string(self.path("sums")).is_ok_and(|sums| sums.contains(line))
    }
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}
