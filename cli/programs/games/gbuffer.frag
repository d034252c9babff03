#version 460
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"
layout(location = 0) out vec4 targets[4];
layout(binding = 2) uniform texture2D albedos;
layout(binding = 3) uniform texture2D normals;
layout(binding = 4) uniform texture2D finishes;
layout(binding = 5) uniform texture2D top_albedos;
layout(binding = 6) uniform texture2D top_normals;
layout(binding = 7) uniform texture2D details;
layout(binding = 8) uniform texture2D masks;
SAMPLERS(9)

vec2 octahedral(vec3 direction) {
    vec2 folded = direction.xy / (abs(direction.x) + abs(direction.y) + abs(direction.z));
    if (direction.z < 0.0) folded = (1.0 - abs(folded.yx)) * mix(vec2(-1), vec2(1), greaterThanEqual(folded, vec2(0)));
    return folded * 0.5 + 0.5;
}

vec3 reorient(vec3 base, vec3 detail) {
    vec3 lifted = base + vec3(0, 0, 1), mirrored = detail * vec3(-1, -1, 1);
    return lifted * dot(lifted, mirrored) / lifted.z - mirrored;
}

void main() {
    vec2 top_uv = uvs.xy * (1.0 + tuning[1].xy) + tuning[1].zw;
    vec4 base = texture(WRAP(albedos), uvs.xy), top = texture(WRAP(top_albedos), top_uv);
    vec4 finish = texture(WRAP(finishes), uvs.xy), mask = texture(WRAP(masks), uvs.zw);
    float cover = smoothstep(-0.3, 0.3, top.a - base.a + mask.r - tuning[2].x), wet = saturate(mask.g * 2.0 - tuning[2].y);
    vec3 bump = mix(unpack_normal(texture(WRAP(normals), uvs.xy).xy), unpack_normal(texture(WRAP(top_normals), top_uv).xy), cover);
    bump = reorient(bump, unpack_normal(texture(WRAP(details), uvs.xy * 4.0).xy));
    vec3 bumped = normalize(tangent_frame() * mix(bump, vec3(0, 0, 1), wet * wet));
    vec3 albedo = mix(base.rgb * tuning[3].rgb, top.rgb * tuning[4].rgb, cover) * mix(1.0, 0.4, wet * (1.0 - finish.b));

    vec3 across = dFdx(bumped), down = dFdy(bumped);
    float variance = min(0.25 * (dot(across, across) + dot(down, down)), 0.18);
    float roughness = sqrt(pow(mix(finish.g, 0.1, wet) + 0.05, 2.0) + variance);
    vec2 motion = project(projection, point).xy - project(previous, point).xy;
    targets[0] = vec4(sqrt(albedo + 0.01), finish.r * mask.b);
    targets[1] = vec4(octahedral(mat3(view) * bumped), roughness, finish.b * (1.0 - cover));
    targets[2] = vec4(albedo * ambient.rgb * (0.5 + 0.5 * bumped.y) + mask.a * tuning[5].rgb * 0.2, wet);
    targets[3] = vec4(motion * 2.0 + 0.5, cover, pow(saturate(1.0 - dot(bumped, to_eye(point))) + 0.01, 3.0));
}
