// The pull of 1,024 bodies on each particle, with the bodies staged in LDS.
//: {"kind": "LDS", "groups": 4096, "buffers": [{"words": 4096, "fixed": true, "fill": "f32"}, {"words": 1024, "fill": "f32"},
//:  {"words": 1024, "check": "f32", "abs": 0.05, "rel": 1e-3}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Bodies { vec4 bodies[]; };
layout(binding = 1) readonly buffer Particles { vec4 particles[]; };
layout(binding = 2) writeonly buffer Results { vec4 results[]; };
shared vec4 tile[256];
void main() {
    uint id = gl_GlobalInvocationID.x, lane = gl_LocalInvocationID.x;
    vec3 position = particles[id].xyz, pull = vec3(0);
    for (uint base = 0; base < bodies.length(); base += 256) {
        tile[lane] = bodies[base + lane];
        barrier();
        for (uint j = 0; j < 256; j++) {
            vec3 d = tile[j].xyz - position;
            float inverse = inversesqrt(dot(d, d) + 0.01);
            pull += d * (tile[j].w * inverse * inverse * inverse);
        }
        barrier();
    }
    results[id] = vec4(pull, 0);
}
