// A full screen of pixels, each the mean of 25 filtered samples.
//: {"kind": "draw", "groups": 1, "draw": {"size": 4096, "varyings": 1, "texture": 1024}}
#version 460
layout(location = 0) out vec4 place;
void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0;
    place = vec4(corner, corner * 0.5 + 0.5);
    gl_Position = vec4(corner, 0.5, 1.0);
}
