// A million small triangles, each vertex blended from two bone matrices.
//: {"kind": "draw", "groups": 1048576, "buffers": [{"words": 1024, "fixed": true, "uniform": true, "fill": "f32"}],
//:  "draw": {"size": 2048, "attributes": 2, "varyings": 2}}
#version 460
layout(binding = 0) uniform Skeleton { mat4 bones[64]; };
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 skin;
layout(location = 0) out vec4 normal;
layout(location = 1) out vec4 tint;
void main() {
    mat4 blend = bones[int(skin.x * 64.0)] * skin.z + bones[int(skin.y * 64.0)] * (1.0 - skin.z);
    uint triangle = uint(gl_VertexIndex) / 3;
    vec2 centre = vec2(triangle * uvec2(3242174889u, 2447445414u) >> 16) / 32768.0 - 1.0;
    normal = vec4(normalize(mat3(blend) * position.xyz + 0.1), skin.w);
    tint = position;
    gl_Position = vec4(centre + (blend * (position - 0.5)).xy * 1.5 * inversesqrt(triangle + 16.0), 0.5, 1.0);
}
