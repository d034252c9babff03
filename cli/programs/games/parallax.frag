#version 460
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"
layout(location = 0) out vec4 target;
layout(binding = 2) uniform texture2D heights;
layout(binding = 3) uniform texture2D albedos;
layout(binding = 4) uniform texture2D normals;
SAMPLERS(5)

void main() {
    mat3 frame = tangent_frame();
    vec3 outward = to_eye(point), ray = outward * frame, inward = to_sun() * frame;
    vec2 across = dFdx(uvs.xy), down = dFdy(uvs.xy), place = uvs.xy;
    float relief = 0.03 + 0.05 * tuning[1].x, stride = 1.0 / mix(32.0, 16.0, saturate(ray.z)), depth = 0.0;
    vec2 shift = ray.xy / max(ray.z, 0.3) * relief * stride;
    float gap = textureGrad(WRAP(heights), place, across, down).r + 0.01, last_gap = gap;
    while (gap > 0.0) {
        place -= shift;
        depth += stride;
        last_gap = gap;
        gap = textureGrad(WRAP(heights), place, across, down).r + 0.01 - depth;
    }
    float back = gap / (gap - last_gap), blocked = 0.0;
    place += shift * back;
    depth -= stride * back;
    for (int i = 1; i <= 6; i++) {
        float rise = depth * i / 6.0;
        float ground = textureGrad(WRAP(heights), place + inward.xy * relief * rise, across, down).r;
        blocked = max(blocked, (depth - rise - ground) * (7 - i));
    }
    vec4 albedo = textureGrad(WRAP(albedos), place, across, down), bump = textureGrad(WRAP(normals), place, across, down);
    Surface surface = Surface(albedo.rgb, normalize(frame * unpack_normal(bump.xy)), bump.z, 0.0);
    vec3 color = reflected(surface, outward, to_sun()) * sun_color.rgb * 3.0 * saturate(1.0 - blocked);
    target = vec4(to_display(color + ambient.rgb * albedo.rgb * (1.1 - depth) * 0.3), depth);
}
