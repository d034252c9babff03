#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform Lights { Light lights[32]; };
layout(binding = 3) uniform texture2D albedos;
layout(binding = 4) uniform texture2D normals;
layout(binding = 5) uniform texture2D depths;
layout(binding = 6) uniform texture2D occlusions;
SAMPLERS(7)

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec4 albedo = texelFetch(CLAMP(albedos), pixel, 0), stored = texelFetch(CLAMP(normals), pixel, 0);
    vec3 point = point_at(uv, texelFetch(CLAMP(depths), pixel, 0).r), outward = to_eye(point);
    Surface surface = Surface(albedo.rgb * albedo.rgb, unpack_normal(stored.xy), stored.z, stored.w);
    vec3 color = ambient.rgb * surface.albedo * textureLod(CLAMP(occlusions), uv, 0.0).r * 0.3;
    color += reflected(surface, outward, to_sun()) * sun_color.rgb * albedo.a;
    for (int i = 0; i < 24 + int(tuning[0].x * 8.0); i++) color += 0.3 * lit_by(lights[i], surface, point, outward);
    target = vec4(to_display(color), 1.0);
}
