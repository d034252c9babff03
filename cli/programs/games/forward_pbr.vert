// A material with seven textures, under the sun with a shadow, up to eight lamps and an environment.
//: {"kind": "material", "groups": 1, "draw": {"size": 2048, "varyings": 4},
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 96, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "images": [{"side": 1024, "mips": true}, {"side": 1024, "mips": true}, {"side": 1024, "mips": true},
//:   {"side": 1024, "mips": true}, {"side": 2048}, {"side": 256, "mips": true},
//:   {"side": 256}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "mesh.glsl"
