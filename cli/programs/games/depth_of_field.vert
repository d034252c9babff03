// Gathers along a spiral that is as wide as the pixel's circle of confusion.
//: {"kind": "screen", "groups": 1, "draw": {"size": 2048, "varyings": 1},
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "images": [{"side": 2048}, {"side": 2048}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "screen.glsl"
