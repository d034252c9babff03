// Two million particles move in place, through wind and eight vortices, and bounce off the depth buffer.
//: 32768 groups
#include "../common.hlsli"

struct Vortex { float4 centre, axis; };
struct Particle { float4 spot, velocity; };
cbuffer Vortices : register(b2) { Vortex vortices[8]; }; //: 256 bytes, f32
RWStructuredBuffer<Particle> particles : register(u0); //: 67108864 bytes, f32
Texture2D winds : register(t0); //: 256 texels
Texture2D depths : register(t1); //: 2048 texels

[numthreads(64, 1, 1)]
void cs(uint id : SV_DispatchThreadID) {
    Particle particle = particles[id];
    float3 spot = particle.spot.xyz, velocity = particle.velocity.xyz - 0.5;
    float age = particle.spot.w + 0.01 + 0.02 * timing.y;
    if (age > 1.0) {
        spot = lerp(tuning[0].xyz, tuning[1].xyz, float3(dither(uint2(id, 1)), dither(uint2(id, 2)), dither(uint2(id, 3))));
        velocity = normalize(spot + 0.1) * tuning[0].w;
        age = 0.0;
    }
    for (int substep = 0; substep < 2; substep++) {
        float3 force = winds.SampleLevel(wrapping, spot.xy + spot.z * 0.3 + timing.xy, 0.0).xyz - float3(0.5, 0.8, 0.5);
        for (int i = 0; i < 8; i++) {
            float3 offset = vortices[i].centre.xyz - spot;
            float nearness = rsqrt(dot(offset, offset) + 0.05);
            force += (offset * vortices[i].centre.w + cross(vortices[i].axis.xyz, offset)) * nearness * nearness * nearness * 0.1;
        }
        velocity = (velocity + force * 0.008 / (0.5 + particle.velocity.w)) * exp(-0.01 * length(velocity));
        spot += velocity * 0.008;
    }
    float3 place = project(projection, spot);
    float4 ground = depths.Gather(clamping, place.xy);
    if (abs(place.z - ground.x) < 0.05) {
        float3 up = normalize(float3(ground.x - ground.y, ground.w - ground.x, 0.2));
        velocity -= (1.0 + tuning[1].w) * min(dot(velocity, up), 0.0) * up;
    }
    Particle moved = {float4(spot, age), float4(velocity + 0.5, particle.velocity.w)};
    particles[id] = moved;
}
