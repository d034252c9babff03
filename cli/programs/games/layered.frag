#version 460
#extension GL_GOOGLE_include_directive : require
#include "material.glsl"
layout(location = 0) out vec4 target;
layout(binding = 2) uniform Material { vec4 paint_tint, metal_tint, dirt_tint, decal_place, amounts, coat, spare[2]; };
layout(binding = 3) uniform texture2D paints;
layout(binding = 4) uniform texture2D paint_normals;
layout(binding = 5) uniform texture2D metals;
layout(binding = 6) uniform texture2D metal_normals;
layout(binding = 7) uniform texture2D finishes;
layout(binding = 8) uniform texture2D wear;
layout(binding = 9) uniform texture2D dirt;
layout(binding = 10) uniform texture2D decals;
layout(binding = 11) uniform texture2D flakes;
layout(binding = 12) uniform texture2D light_map;
layout(binding = 13) uniform texture2D environment;
SAMPLERS(14)

void main() {
    vec4 worn = texture(WRAP(wear), uvs.zw), finish = texture(WRAP(finishes), uvs.xy);
    float bare = smoothstep(0.3, 0.7, worn.r * (0.5 + amounts.x)), soiled = saturate(worn.g * amounts.y * 1.5);
    vec3 albedo = mix(texture(WRAP(paints), uvs.xy).rgb * paint_tint.rgb, texture(WRAP(metals), uvs.xy).rgb * metal_tint.rgb, bare);
    vec2 slope = mix(texture(WRAP(paint_normals), uvs.xy).xy, texture(WRAP(metal_normals), uvs.xy).xy, bare);
    vec4 decal = texture(CLAMP(decals), uvs.zw * (1.0 + decal_place.xy) - 0.2 * decal_place.zw);
    albedo = mix(albedo, decal.rgb, decal.a * (1.0 - bare));
    albedo = mix(albedo, texture(WRAP(dirt), uvs.xy * 2.0).rgb * dirt_tint.rgb, soiled);
    slope += (texture(WRAP(flakes), uvs.xy * 4.0).xy - 0.5) * 0.2 * amounts.z;

    vec3 outward = to_eye(point), smooth_normal = normalize(normal), bumped = normalize(tangent_frame() * unpack_normal(slope));
    Surface base = Surface(albedo, bumped, mix(finish.g, 0.9, soiled), bare * (1.0 - soiled));
    vec3 color = reflected(base, outward, to_sun()) * sun_color.rgb * 2.0 + texture(CLAMP(light_map), uvs.zw).rgb * albedo * 0.3;
    vec3 mirror = normalize(mat3(view) * reflect(-outward, smooth_normal));
    vec3 sky = textureLod(WRAP(environment), mirror.xy / (2.0 + mirror.z) + 0.5, coat.x * 3.0).rgb;
    float gloss = (0.04 + 0.96 * pow(1.001 - saturate(dot(smooth_normal, outward)), 5.0)) * coat.y * (1.0 - soiled);
    target = vec4(to_display(mix(color, sky, gloss) * (0.5 + 0.5 * finish.r)), 1.0);
}
