#version 460
layout(triangles) in;
layout(triangle_strip, max_vertices = 12) out;
layout(location = 0) in vec4 place[];
layout(location = 1) in vec4 direction[];
layout(location = 2) in vec4 color[];
layout(location = 0) out vec4 normal;
layout(location = 1) out vec4 tint;
void emit(int corner, float height) {
    gl_Position = vec4(place[corner].xy + height * place[corner].z * direction[corner].xy, 0.5, 1.0);
    normal = direction[corner];
    tint = color[corner] * (1.0 - height);
    EmitVertex();
}
void main() {
    for (int corner = 0; corner < 3; corner++) emit(corner, 0.0);
    EndPrimitive();
    for (int corner = 0; corner < 3; corner++) {
        int next = (corner + 1) % 3;
        if (place[corner].w + place[next].w > 1.0) {
            emit(corner, 0.0);
            emit(next, 0.0);
            emit(corner, 0.3);
            EndPrimitive();
        }
    }
}
