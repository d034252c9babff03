// Starts the driver's compiler for vertex and pixel shaders.
//: {"groups": 1, "draw": {"size": 1, "varyings": 1, "texture": 16}}
#version 460
layout(location = 0) out vec2 uv;
void main() {
    uv = vec2(gl_VertexIndex == 1, gl_VertexIndex == 2);
    gl_Position = vec4(uv * 5.0 - 1.0, 0.25, 1.0);
}
