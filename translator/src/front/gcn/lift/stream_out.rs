//! Stream-out, which on the guest is a VS's ordinary stores.
//!
//! The wave is told that it may write one vertex, with index 0, to buffers at offset 0. A store's address is then its
//! place in the vertex's record, and the `records` pass turns it into an output for transform feedback.

use super::Lifter;
use crate::error::{Error, Result};
use crate::ir::Record;

/// Direct3D's limit, and so every desktop GPU's `maxTransformFeedbackBufferDataStride`.
const MAX_STRIDE: u32 = 2048;

impl Lifter<'_> {
    /// Vulkan rasterises stream 0 unless the device can choose, so the guest's rasterised stream changes places with it.
    pub(super) fn host_stream(&self, stream: u8) -> u8 {
        match self.registers.stream_out().rasterized {
            Some(rasterized) if stream == rasterized => 0,
            Some(rasterized) if stream == 0 => rasterized,
            _ => stream,
        }
    }

    /// Tells the current program, which is a VS, that its vertex is one of `stream`.
    pub(super) fn begin_stream_out(&mut self, stream: u8) -> Result<()> {
        let Some(config) = self.registers.system_sgprs().stream_config else { return Ok(()) };
        let stream_out = self.registers.stream_out();
        if stream_out.strides.into_iter().any(|words| 4 * words > MAX_STRIDE) {
            return Err(Error::too_large("bytes in a vertex of stream-out", MAX_STRIDE as usize));
        }
        let writers = u32::from(stream_out.buffers[usize::from(stream)] != 0);
        let word = self.b.literal(u32::from(stream) << 24 | writers << 16);
        self.set_sgpr(config, word);

        let host_stream = if self.registers.has_geometry() { self.host_stream(stream) } else { 0 };
        for (buffer, words) in (0..).zip(stream_out.strides) {
            let is_written = stream_out.stream_of(buffer) == Some(stream);
            self.rings.records[usize::from(buffer)] = is_written.then(|| {
                let known = self.b.interface.records.iter().find(|record| record.buffer == buffer);
                known.map(|record| record.memory).unwrap_or_else(|| {
                    let memory = self.private_memory(words);
                    self.b.interface_mut().records.push(Record { memory, buffer, words, stream: host_stream });
                    memory
                })
            });
        }
        Ok(())
    }
}
