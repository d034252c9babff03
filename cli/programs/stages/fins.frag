#version 460
layout(location = 0) in vec4 normal;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 target;
void main() {
    target = tint * max(dot(normal.xyz, vec3(0.6, 0.64, 0.48)), 0.1) + 0.1 * normal.w;
}
