#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
#include "common.glsl"
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
layout(binding = 2) uniform Lights { Light lights[4]; };
struct Material { vec4 tint, placing, indices; };
layout(binding = 3) readonly buffer Materials { Material materials[]; };
layout(binding = 4) uniform texture2D textures[16];
layout(binding = 5) uniform texture2D depths;
SAMPLERS(6)

vec4 layer(uint index, vec2 place, vec2 across, vec2 down) {
    return textureGrad(WRAP(textures[nonuniformEXT(index & 15u)]), place, across, down);
}

void main() {
    uvec2 tile = uvec2(gl_FragCoord.xy) / uvec2(21, 13);
    Material material = materials[(tile.x * 7u + tile.y * 29u) & 63u];
    vec2 place = uv * (1.0 + material.placing.xy) + material.placing.zw;
    vec2 across = dFdx(uv) * (1.0 + material.placing.xy), down = dFdy(uv) * (1.0 + material.placing.xy);
    uvec3 indices = uvec3(material.indices.xyz * 16.0);
    vec4 albedo = layer(indices.x, place, across, down) * material.tint, finish = layer(indices.y, place, across, down);
    vec3 point = point_at(uv, textureLod(CLAMP(depths), uv, 0.0).r), outward = to_eye(point);
    Surface surface = Surface(albedo.rgb, unpack_normal(layer(indices.z, place, across, down).xy), finish.g, finish.b);
    vec3 color = reflected(surface, outward, to_sun()) * sun_color.rgb * 2.0 + ambient.rgb * albedo.rgb * finish.r * 0.3;
    for (int i = 0; i < 4; i++) color += lit_by(lights[i], surface, point, outward);
    target = vec4(to_display(color), albedo.a);
}
