// A full screen of pixels, each lit by 32 lights.
//: {"kind": "draw", "groups": 1, "buffers": [{"words": 256, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "draw": {"size": 4096, "varyings": 1}}
#version 460
layout(location = 0) out vec4 place;
void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0;
    place = vec4(corner, corner * 0.5 + 0.5);
    gl_Position = vec4(corner, 0.5, 1.0);
}
