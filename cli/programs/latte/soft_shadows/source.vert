// A shadow mask from four cascades, with a search for blockers and 16 filtered taps.
#version 450
// The vertex shader of a pass over the whole screen.
layout(location = 0) out vec2 uv;
void main() {
    uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
    gl_Position = vec4(uv * 2.0 - 1.0, 0.5, 1.0);
}
