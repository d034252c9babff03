// Half a million small triangles, with four morph targets and four bones in this frame and the last.
//: {"kind": "vertex", "groups": 524288, "draw": {"size": 2048, "attributes": 5, "varyings": 3},
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 2048, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 8192, "fixed": true, "fill": "f32"}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(binding = 2) uniform Skeleton { mat4 bones[64], last_bones[64]; };
layout(binding = 3) readonly buffer Morphs { vec4 morphs[]; };
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec4 joints;
layout(location = 4) in vec4 shares;
layout(location = 0) out vec4 shade;
layout(location = 1) out vec4 along;
layout(location = 2) out vec2 motion;

void main() {
    vec3 point = position.xyz - 0.5, up = normal.xyz + vec3(-0.5, -0.5, 0.5);
    for (int i = 0; i < 4; i++) {
        int at = 2 * (4 * (gl_VertexIndex & 255) + i);
        point += morphs[at].xyz * tuning[0][i] * 0.1;
        up += morphs[at + 1].xyz * tuning[0][i] * 0.1;
    }
    vec4 weights = (shares + 0.1) / (dot(shares, vec4(1)) + 0.4);
    mat4x3 pose = mat4x3(0), last_pose = mat4x3(0);
    for (int i = 0; i < 4; i++) {
        pose += mat4x3(bones[int(joints[i] * 64.0)]) * weights[i];
        last_pose += mat4x3(last_bones[int(joints[i] * 64.0)]) * weights[i];
    }
    vec3 posed = pose * vec4(point, 1), bent = normalize(mat3(model) * (mat3(pose) * up));
    vec4 clip = projection * (model * vec4(posed, 1));
    motion = project(previous, last_pose * vec4(point, 1)).xy - clip.xy / clip.w * 0.5;
    along = vec4(normalize(mat3(pose) * (tangent.xyz + vec3(0.5, -0.5, -0.5))), tangent.w);
    Surface surface = Surface(vec3(position.w, normal.w, 0.5), bent, 0.7, 0.0);
    shade = vec4(reflected(surface, to_eye(posed), to_sun()) * sun_color.rgb * 2.0 + ambient.rgb * (0.2 + 0.1 * bent.y), bent.z);

    // The triangles are spread evenly, and shrink as they go, so that any number of them covers a part of the screen.
    uint triangle = uint(gl_VertexIndex) / 3;
    vec2 centre = vec2(triangle * uvec2(3242174889u, 2447445414u) >> 16) / 32768.0 - 1.0;
    gl_Position = vec4(centre + clip.xy / clip.w * 1.5 * inversesqrt(triangle + 16.0), 0.5, 1.0);
}
