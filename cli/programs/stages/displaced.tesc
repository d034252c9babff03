#version 460
layout(vertices = 3) out;
layout(location = 0) in vec4 place[];
layout(location = 1) in vec4 normal[];
layout(location = 2) in vec4 tint[];
layout(location = 0) out vec4 corner[];
layout(location = 1) out vec4 edge[];
layout(location = 2) out vec4 direction[];
layout(location = 3) out vec4 color[];
layout(location = 4) patch out vec4 middle;
void main() {
    int own = gl_InvocationID, next = (own + 1) % 3;
    vec3 side = place[next].xyz - place[own].xyz;
    vec3 bend = dot(side, normal[own].xyz) * normal[own].xyz - dot(side, normal[next].xyz) * normal[next].xyz;
    corner[gl_InvocationID] = place[own];
    edge[gl_InvocationID] = vec4(place[own].xyz + 0.5 * side - 0.125 * bend, place[own].w + place[next].w);
    direction[gl_InvocationID] = normal[own];
    color[gl_InvocationID] = tint[own];
    gl_TessLevelOuter[(own + 2) % 3] = 2.0 + floor(2.0 * (place[own].w + place[next].w));
    barrier();
    if (own == 0) {
        middle = (edge[0] + edge[1] + edge[2]) / 3.0;
        gl_TessLevelInner[0] = 2.0 + floor(2.0 * middle.w);
    }
}
