//! Stream output: from Direct3D's declaration to the components that transform feedback writes.

use super::signature::{Element, STREAMS};
use super::stored::Streamed;
use crate::error::{Error, Result};

const BUFFERS: usize = 4;
/// Direct3D's limits on a vertex in a buffer, and on the entries of all streams.
const MAX_STRIDE: u32 = 2048;
pub const MAX_ENTRIES: usize = 512;

/// What stream output writes: a `D3D12_STREAM_OUTPUT_DESC`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamOutput {
    /// The entries of each buffer lie one after another in a vertex.
    pub entries: Vec<StreamEntry>,
    /// The bytes from one vertex to the next in each buffer. With 0 it is the size of the buffer's entries.
    pub strides: [u32; BUFFERS],
    /// The stream that goes on to the rasteriser. It changes places with stream 0 in Vulkan.
    pub rasterized_stream: u32,
}

/// A `D3D12_SO_DECLARATION_ENTRY`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StreamEntry {
    /// The geometry shader's stream, or 0.
    pub stream: u32,
    /// The output's semantic, in any case. With `None` the entry is a gap, which keeps what the buffer holds.
    pub semantic: Option<String>,
    /// The semantic's index.
    pub index: u32,
    /// The first component that is written, counted from the output's own first.
    pub first_component: u32,
    /// The number of components, each of four bytes.
    pub components: u32,
    /// The buffer, 0 to 3.
    pub buffer: u32,
}

/// What is known of a buffer after some of the entries.
#[derive(Clone, Copy, Default)]
struct Vertex {
    stream: Option<u32>,
    words: u32,
}

impl StreamOutput {
    pub(super) fn rasterized_stream(&self) -> Result<u8> {
        match self.rasterized_stream {
            stream @ ..STREAMS => Ok(stream as u8),
            stream => Err(Error::invalid(format!("there is no stream {stream} to rasterise"))),
        }
    }

    pub(super) fn resolve(&self, outputs: &[Element<'_>]) -> Result<Vec<Streamed>> {
        if self.entries.len() > MAX_ENTRIES {
            return Err(Error::too_large("entries of stream output", MAX_ENTRIES));
        }
        let (mut streamed, mut vertices) = (Vec::new(), [Vertex::default(); BUFFERS]);
        for (number, entry) in self.entries.iter().enumerate() {
            let resolved = entry.resolve(outputs, &mut vertices);
            streamed.extend(resolved.map_err(|error| error.at(format_args!("stream output entry {number}")))?);
        }
        for (buffer, (Vertex { words, .. }, stride)) in (0..).zip(vertices.into_iter().zip(self.strides)) {
            let stride = if stride == 0 { 4 * words } else { stride };
            if words != 0 && !(stride.is_multiple_of(4) && (4 * words..=MAX_STRIDE).contains(&stride)) {
                let cause = format!("the stride must be a multiple of 4 from {} to {MAX_STRIDE}", 4 * words);
                return Err(Error::invalid(cause).at(format_args!("stream output buffer {buffer}")));
            }
            // Vulkan moves on only in a buffer that some output is written to.
            if words != 0 && !streamed.iter().any(|output| output.buffer == buffer) {
                return Err(Error::unsupported(format_args!("stream output buffer {buffer}, which has only gaps,")));
            }
            for output in streamed.iter_mut().filter(|output| output.buffer == buffer) {
                output.stride = (stride / 4) as u16;
            }
        }
        Ok(streamed)
    }
}

impl StreamEntry {
    /// Gives nothing for a gap. The stride is left for later.
    fn resolve(&self, outputs: &[Element<'_>], vertices: &mut [Vertex]) -> Result<Option<Streamed>> {
        let &Self { stream, index, first_component, components, buffer, .. } = self;
        let vertex = vertices.get_mut(buffer as usize);
        let vertex = vertex.ok_or_else(|| Error::invalid(format!("there is no buffer {buffer}")))?;
        if *vertex.stream.get_or_insert(stream) != stream {
            return Err(Error::invalid(format!("two streams write buffer {buffer}")));
        }
        let offset = vertex.words;
        vertex.words = offset.saturating_add(components);
        if vertex.words > MAX_STRIDE / 4 {
            return Err(Error::too_large("bytes in a vertex of stream output", MAX_STRIDE as usize));
        }
        let Some(semantic) = &self.semantic else { return Ok(None) };
        let name = || format!("{}{index}", semantic.escape_debug());
        let output = outputs.iter().find(|output| output.stream == stream && output.is(semantic, index));
        let output = output.ok_or_else(|| Error::invalid(format!("stream {stream} has no output {}", name())))?;
        if components == 0 || first_component.saturating_add(components) > output.components {
            return Err(Error::invalid(format!("{} does not have these components", name())));
        }
        Ok(Some(Streamed {
            stream: stream as u8,
            register: output.register as u8,
            first_component: (output.first_component + first_component) as u8,
            components: components as u8,
            buffer: buffer as u8,
            offset: offset as u16,
            stride: 0,
        }))
    }
}
