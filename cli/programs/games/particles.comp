// Two million particles move in place, through wind and eight vortices, and bounce off the depth buffer.
//: {"kind": "compute", "groups": 32768,
//:  "buffers": [{"words": 144, "fixed": true, "uniform": true, "fill": "mat4"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 64, "fixed": true, "uniform": true, "fill": "f32"},
//:   {"words": 512, "fill": "f32", "check": "f32", "abs": 0.002, "outliers": 0.02}],
//:  "images": [{"side": 256}, {"side": 2048}]}
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 64) in;
struct Vortex { vec4 centre, axis; };
struct Particle { vec4 point, velocity; };
layout(binding = 2) uniform Vortices { Vortex vortices[8]; };
layout(binding = 3) buffer Particles { Particle particles[]; };
layout(binding = 4) uniform texture2D winds;
layout(binding = 5) uniform texture2D depths;
SAMPLERS(6)

void main() {
    Particle particle = particles[gl_GlobalInvocationID.x];
    vec3 point = particle.point.xyz, velocity = particle.velocity.xyz - 0.5;
    float age = particle.point.w + 0.01 + 0.02 * timing.y;
    if (age > 1.0) {
        uint id = gl_GlobalInvocationID.x;
        point = mix(tuning[0].xyz, tuning[1].xyz, vec3(noise(uvec2(id, 1)), noise(uvec2(id, 2)), noise(uvec2(id, 3))));
        velocity = normalize(point + 0.1) * tuning[0].w;
        age = 0.0;
    }
    for (int substep = 0; substep < 2; substep++) {
        vec3 force = textureLod(WRAP(winds), point.xy + point.z * 0.3 + timing.xy, 0.0).xyz - vec3(0.5, 0.8, 0.5);
        for (int i = 0; i < 8; i++) {
            vec3 offset = vortices[i].centre.xyz - point;
            float nearness = inversesqrt(dot(offset, offset) + 0.05);
            force += (offset * vortices[i].centre.w + cross(vortices[i].axis.xyz, offset)) * nearness * nearness * nearness * 0.1;
        }
        velocity = (velocity + force * 0.008 / (0.5 + particle.velocity.w)) * exp(-0.01 * length(velocity));
        point += velocity * 0.008;
    }
    vec3 place = project(projection, point);
    vec4 ground = textureGather(CLAMP(depths), place.xy);
    if (abs(place.z - ground.x) < 0.05) {
        vec3 up = normalize(vec3(ground.x - ground.y, ground.w - ground.x, 0.2));
        velocity -= (1.0 + tuning[1].w) * min(dot(velocity, up), 0.0) * up;
    }
    particles[gl_GlobalInvocationID.x] = Particle(vec4(point, age), vec4(velocity + 0.5, particle.velocity.w));
}
