//! The registers of the geometry stage and of stream-out. Their sizes count dwords.

use super::Registers;
use super::shape::Shape;
use super::stages::Primitive;
use super::table::*;
use crate::error::{Error, Result};
use crate::gcn::descriptor::{bit, bits};

/// There are as many buffers as streams.
pub(crate) const STREAMS: usize = 4;

/// `ONCHIP` of `VGT_GS_MODE`, when both rings are in LDS.
const ON_CHIP: u32 = 3 << 21;
/// A `RAST_STREAM` that is no stream.
const NO_STREAM: u32 = 7;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub on_chip: bool,
    /// What the ES hands on for each vertex.
    pub input_words: u32,
    /// What the GS hands on for each primitive, in all streams.
    pub output_words: u32,
    /// Where among those each stream starts.
    pub stream_starts: [u32; STREAMS],
    /// On chip, the distance from one vertex of each stream to the next.
    pub vertex_words: [u32; STREAMS],
    /// A stream's further vertices are dropped.
    pub max_vertices: u32,
    pub instances: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct StreamOut {
    /// The stream that goes on to the rasteriser.
    pub rasterized: Option<u8>,
    /// For each stream, one bit for each buffer that it is written to.
    pub buffers: [u8; STREAMS],
    pub strides: [u32; STREAMS],
}

impl StreamOut {
    pub fn is_on(&self) -> bool {
        self.buffers != [0; STREAMS]
    }

    pub fn stream_of(&self, buffer: u8) -> Option<u8> {
        (0..)
            .zip(self.buffers)
            .find(|(_, buffers)| buffers.unbounded_shr(buffer.into()) & 1 != 0)
            .map(|(stream, _)| stream)
    }

    /// Whether anything becomes of a stream's vertices.
    pub fn uses(&self, stream: u8) -> bool {
        self.rasterized == Some(stream) || self.buffers[usize::from(stream)] != 0
    }
}

impl Registers {
    pub(crate) fn geometry(&self) -> Geometry {
        let count = self.0[GS_INSTANCES];
        Geometry {
            on_chip: self.0[GS_MODE] == ON_CHIP,
            input_words: self.0[ES_GS_ITEM_SIZE],
            output_words: self.0[GS_VS_ITEM_SIZE],
            stream_starts: [0, self.0[STREAM_1_START], self.0[STREAM_2_START], self.0[STREAM_3_START]],
            vertex_words: std::array::from_fn(|stream| self.0[GS_VERTEX_SIZE + stream]),
            max_vertices: self.0[GS_MAX_VERTICES],
            instances: if bit(count, 0) { bits(count, 2, 7).max(1) } else { 1 },
        }
    }

    /// The LDS that the ES, the GS and the copy shader share, if their rings are on chip.
    pub(crate) fn geometry_lds_bytes(&self) -> Option<u32> {
        (self.0[GS_MODE] == ON_CHIP).then(|| (bits(self.0[RSRC2_ES], 20, 9) * 512).min(1 << 16))
    }

    pub(super) fn emitted_primitive(&self) -> Primitive {
        match self.emitted_kind(self.leading_stream()) {
            0 => Primitive::Point,
            1 => Primitive::Line,
            _ => Primitive::Triangle,
        }
    }

    fn emitted_kind(&self, stream: usize) -> u32 {
        let kinds = self.0[GS_OUT_PRIMITIVE];
        bits(kinds, if bit(kinds, 31) { [0, 8, 16, 22][stream] } else { 0 }, 6)
    }

    /// `self` is the shape of a VS.
    #[inline]
    pub(crate) fn stream_out(&self) -> StreamOut {
        StreamOut {
            rasterized: Some(bits(self.0[STREAM_CONFIG], 4, 3) as u8).filter(|&stream| usize::from(stream) < STREAMS),
            buffers: [0, 4, 8, 12].map(|at| bits(self.0[STREAM_BUFFERS], at, 4) as u8),
            strides: std::array::from_fn(|buffer| self.0[STREAM_STRIDE + buffer]),
        }
    }

    /// The bytes from a stream-out buffer's base to where the draw starts to write, and to its end.
    pub(crate) fn stream_extent(&self, buffer: u8) -> [u64; 2] {
        [STREAM_OFFSET, STREAM_SIZE].map(|first| 4 * u64::from(self.0[first + usize::from(buffer)]))
    }

    /// What the ES, the GS and the copy shader all need.
    pub(super) fn shape_rings(&self, shape: &mut Shape) -> Result<()> {
        match self.0[GS_MODE] {
            0 => {}
            ON_CHIP => shape[RSRC2_ES] |= self.0[RSRC2_ES] & 0x1ff << 20,
            _ => return Err(Error::unsupported("only one ring on chip (ONCHIP in VGT_GS_MODE)")),
        }
        self.copy(shape, [GS_MODE, ES_GS_ITEM_SIZE]);
        Ok(())
    }

    pub(super) fn shape_geometry_input(&self, shape: &mut Shape) -> Result<()> {
        let Some(primitive) = self.assembled_primitive() else {
            return Err(match self.0[PRIMITIVE_TYPE] {
                0 => Error::invalid("a geometry shader needs VGT_PRIMITIVE_TYPE"),
                other => Error::unsupported(format_args!("a geometry shader for VGT_PRIMITIVE_TYPE {other}")),
            });
        };
        if self.has_tessellation() {
            shape[TF_PARAM] = self.0[TF_PARAM] & 7 << 5;
        } else {
            shape[PRIMITIVE_TYPE] = primitive as u32;
        }
        shape[GS_INSTANCES] = self.geometry().instances << 2 | 1;
        Ok(())
    }

    /// What the GS and the copy shader both need.
    pub(super) fn shape_geometry_output(&self, shape: &mut Shape) -> Result<()> {
        self.copy(shape, [GS_MAX_VERTICES, GS_VS_ITEM_SIZE, STREAM_1_START, STREAM_2_START, STREAM_3_START]);
        if self.0[GS_MODE] == ON_CHIP {
            self.copy(shape, [0, 1, 2, 3].map(|stream| GS_VERTEX_SIZE + stream));
        }
        let kind = self.emitted_kind(self.leading_stream());
        let mut written = (0..STREAMS).filter(|&stream| bit(self.0[STREAM_CONFIG], stream as u32));
        if kind > 2 || written.any(|stream| self.emitted_kind(stream) != kind) {
            let kinds = self.0[GS_OUT_PRIMITIVE];
            return Err(Error::unsupported(format_args!("the primitives {kinds:#x} in VGT_GS_OUT_PRIM_TYPE")));
        }
        shape[GS_OUT_PRIMITIVE] = kind;
        Ok(())
    }

    #[inline]
    pub(super) fn shape_stream_out(&self, shape: &mut Shape) -> Result<()> {
        if self.0[STREAM_CONFIG] == 0 {
            return Ok(());
        }
        shape[STREAM_CONFIG] = self.rasterized_stream()? << 4;
        let streams = if !bit(self.0[RSRC2_VS], 12) {
            0
        } else if self.has_geometry() {
            STREAMS as u32
        } else {
            1
        };
        let mut taken = 0;
        for stream in (0..streams).filter(|&stream| bit(self.0[STREAM_CONFIG], stream)) {
            let buffers = bits(self.0[STREAM_BUFFERS], 4 * stream, 4);
            if taken & buffers != 0 {
                return Err(Error::unsupported("two streams that write one buffer (VGT_STRMOUT_BUFFER_CONFIG)"));
            }
            taken |= buffers;
            shape[STREAM_CONFIG] |= 1 << stream;
            shape[STREAM_BUFFERS] |= buffers << (4 * stream);
        }
        for buffer in (0..STREAMS).filter(|&buffer| bit(taken, buffer as u32)) {
            self.copy(shape, [STREAM_STRIDE + buffer]);
        }
        Ok(())
    }

    /// The stream that is rasterised, or else the first that is written.
    fn leading_stream(&self) -> usize {
        let rasterized = self.rasterized_stream().ok().filter(|&stream| stream != NO_STREAM);
        rasterized.unwrap_or(self.0[STREAM_CONFIG].trailing_zeros()) as usize % STREAMS
    }

    fn rasterized_stream(&self) -> Result<u32> {
        let config = self.0[STREAM_CONFIG];
        match bits(config, 8, 4) {
            _ if !bit(config, 31) => Ok(if bit(config, 6) { NO_STREAM } else { bits(config, 4, 2) }),
            0 => Ok(NO_STREAM),
            mask if mask.is_power_of_two() => Ok(mask.ilog2()),
            _ => Err(Error::unsupported("rasterising several streams (RAST_STREAM_MASK in VGT_STRMOUT_CONFIG)")),
        }
    }
}
