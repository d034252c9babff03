// The vertex shader of a material: one triangle that covers the screen, with a tangent frame.
#include "common.glsl"
layout(location = 0) out vec4 uvs;
layout(location = 1) out vec3 point;
layout(location = 2) out vec3 normal;
layout(location = 3) out vec4 tangent;
void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0;
    uvs = vec4(corner * (0.5 + 0.5 * tuning[0].xy), corner * 0.5 + 0.5);
    point = (model * vec4(corner, 0.0, 1.0)).xyz;
    normal = mat3(model) * vec3(corner * 0.2, 1.0);
    tangent = vec4(mat3(model) * vec3(1.0, 0.0, -0.2 * corner.x), 1.0 + 0.01 * corner.y);
    gl_Position = vec4(corner, 0.5, 1.0);
}
