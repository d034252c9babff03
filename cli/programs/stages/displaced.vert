// Small triangles, each tessellated by its size and displaced by a texture along a curved normal.
//: {"kind": "tessellation", "groups": 65536, "buffers": [{"words": 1024, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "images": [{"side": 512}], "draw": {"size": 2048, "attributes": 2, "varyings": 2, "patch_points": 3}}
#version 460
layout(binding = 0) uniform Skeleton { mat4 bones[64]; };
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 skin;
layout(location = 0) out vec4 place;
layout(location = 1) out vec4 normal;
layout(location = 2) out vec4 tint;
void main() {
    mat4 bone = bones[int(skin.x * 64.0)];
    uint triangle = uint(gl_VertexIndex) / 3;
    vec2 centre = vec2(triangle * uvec2(3242174889u, 2447445414u) >> 16) / 32768.0 - 1.0;
    float size = inversesqrt(triangle + 16.0);
    place = vec4(centre + (bone * (position - 0.5)).xy * size, size, skin.y);
    normal = vec4(normalize(mat3(bone) * position.xyz + 0.1), skin.w);
    tint = position;
}
