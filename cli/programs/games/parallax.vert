// Parallax occlusion mapping: each pixel steps through a height map until it hits, then toward the sun.
//: {"kind": "material", "groups": 1, "draw": {"size": 2048, "varyings": 4},
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "images": [{"side": 1024, "mips": true}, {"side": 1024, "mips": true}, {"side": 1024, "mips": true}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "mesh.glsl"
