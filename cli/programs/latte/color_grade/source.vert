// The last pass: lens effects, bloom, sharpening, grading, a look-up table and grain.
#version 450
// The vertex shader of a pass over the whole screen.
layout(location = 0) out vec2 uv;
void main() {
    uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
    gl_Position = vec4(uv * 2.0 - 1.0, 0.5, 1.0);
}
