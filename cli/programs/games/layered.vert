// Paint over metal, with dirt, a decal and a clear coat: 11 textures, 2 samplers and 3 buffers of constants.
//: {"kind": "material", "groups": 1, "draw": {"size": 2048, "varyings": 4},
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 32, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "images": [{"side": 1024, "mips": true}, {"side": 1024, "mips": true}, {"side": 1024, "mips": true},
//:   {"side": 1024, "mips": true}, {"side": 1024, "mips": true}, {"side": 1024, "mips": true},
//:   {"side": 512, "mips": true}, {"side": 512, "mips": true}, {"side": 512, "mips": true},
//:   {"side": 256, "mips": true}, {"side": 256, "mips": true}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "mesh.glsl"
