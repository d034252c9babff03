#version 460
layout(triangles, equal_spacing, cw) in;
layout(binding = 1) uniform texture2D heights;
layout(binding = 2) uniform sampler repeating;
layout(location = 0) in vec4 corner[];
layout(location = 1) in vec4 edge[];
layout(location = 2) in vec4 direction[];
layout(location = 3) in vec4 color[];
layout(location = 4) patch in vec4 middle;
layout(location = 0) out vec4 normal;
layout(location = 1) out vec4 tint;
void main() {
    vec3 b = gl_TessCoord;
    vec3 place = mat3(corner[0].xyz, corner[1].xyz, corner[2].xyz) * (b * b)
        + mat3(edge[0].xyz, edge[1].xyz, edge[2].xyz) * (2.0 * b * b.yzx);
    normal = mat3x4(direction[0], direction[1], direction[2]) * b;
    tint = mat3x4(color[0], color[1], color[2]) * b;
    float height = textureLod(sampler2D(heights, repeating), 0.1 * tint.xy + middle.xy, 0.0).r - 0.5;
    gl_Position = vec4(place.xy + 0.2 * place.z * height * normal.xy, 0.5, 1.0);
}
