// Each tile of pixels takes its material from a buffer, and its textures from an array of 16.
//: {"kind": "screen", "groups": 1, "draw": {"size": 2048, "varyings": 1},
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 48, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 768, "fixed": true, "fill": "f32"}],
//:  "images": [{"side": 512, "mips": true, "count": 16}, {"side": 2048}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "screen.glsl"
