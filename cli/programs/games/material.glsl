// What a material's pixel shader gets from `mesh.glsl`.
#include "common.glsl"
layout(location = 0) in vec4 uvs;
layout(location = 1) in vec3 point;
layout(location = 2) in vec3 normal;
layout(location = 3) in vec4 tangent;

mat3 tangent_frame() {
    vec3 up = normalize(normal), along = normalize(tangent.xyz);
    return mat3(along, cross(up, along) * tangent.w, up);
}
