#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform Kernel { vec4 kernel[24]; };
layout(binding = 3) uniform texture2D depths;
layout(binding = 4) uniform texture2D normals;
SAMPLERS(5)

void main() {
    vec3 point = point_at(uv, textureLod(CLAMP(depths), uv, 0.0).r), up = unpack_normal(textureLod(CLAMP(normals), uv, 0.0).xy);
    float angle = 2.0 * PI * noise(uvec2(gl_FragCoord.xy) & 3u) - PI, radius = 0.05 + 0.1 * tuning[0].x, hidden = 0.0;
    vec3 spin = vec3(cos(angle), sin(angle), 0), along = normalize(spin - up * dot(spin, up)), bent = up;
    mat3 frame = mat3(along, cross(up, along), up);
    for (int i = 0; i < 24; i++) {
        vec3 direction = frame * (kernel[i].xyz - vec3(0.5, 0.5, 0));
        vec3 probe = project(projection, point + direction * radius);
        vec3 offset = point_at(probe.xy, textureLod(CLAMP(depths), probe.xy, 0.0).r) - point;
        float squared = dot(offset, offset) + 0.01;
        float cover = saturate(dot(offset, up) * inversesqrt(squared) - 0.1 * tuning[0].y) * saturate(1.0 - squared);
        hidden += cover;
        bent += direction * (1.0 - cover);
    }
    target = vec4(normalize(bent) * 0.5 + 0.5, pow(1.01 - hidden / 24.0, 1.0 + tuning[0].z));
}
