// What the programs of this folder share. Every constant buffer of floats holds random values from 0 up to 1.
static const float PI = 3.14159265;

cbuffer Camera : register(b0) { float4x4 view, projection, unprojection, previous, model, cascades[4]; }; //: 576 bytes, mat4
cbuffer Frame : register(b1) { float4 eye, sun, sun_color, ambient, haze, timing, tuning[10]; }; //: 256 bytes, f32
SamplerState wrapping : register(s0);
SamplerState clamping : register(s1);

struct Light { float4 position, color, axis; };
struct Surface { float3 albedo, normal; float roughness, metal; };

float luminance(float3 color) { return dot(color, float3(0.2126, 0.7152, 0.0722)); }
float3 to_sun() { return normalize(sun.xyz + float3(0, 0, 1)); }
float3 to_eye(float3 spot) { return normalize(eye.xyz + float3(0, 0, 3) - spot); }
float3 unpack_normal(float2 texel) {
    float2 slope = texel * 1.2 - 0.6;
    return float3(slope, sqrt(saturate(1.0 - dot(slope, slope))));
}

float3 point_at(float2 uv, float depth) {
    float4 spot = mul(unprojection, float4(uv * 2.0 - 1.0, depth, 1.0));
    return spot.xyz / spot.w;
}

float3 project(float4x4 transform, float3 spot) {
    float4 raw = mul(transform, float4(spot, 1.0));
    return float3(raw.xy / raw.w * 0.5 + 0.5, raw.z / raw.w);
}

float dither(uint2 pixel) {
    uint bits = pixel.x * 1664525u + pixel.y * 22695477u + asuint(timing.x);
    bits = (bits ^ bits >> 15) * 2246822519u;
    return float((bits ^ bits >> 13) & 0xffffu) / 65536.0;
}

// Lambert and GGX.
float3 reflected(Surface surface, float3 outward, float3 inward) {
    float3 halfway = normalize(outward + inward);
    float nl = saturate(dot(surface.normal, inward)), nv = max(dot(surface.normal, outward), 0.05);
    float nh = saturate(dot(surface.normal, halfway)), alpha = max(surface.roughness * surface.roughness, 0.15);
    float spread = nh * nh * (alpha * alpha - 1.0) + 1.0, distribution = alpha * alpha / (PI * spread * spread);
    float visibility = 0.5 / lerp(2.0 * nl * nv, nl + nv, alpha);
    float3 head_on = lerp(0.04, surface.albedo, surface.metal);
    float3 fresnel = head_on + (1.0 - head_on) * pow(max(1.0 - dot(outward, halfway), 1e-4), 5.0);
    return (surface.albedo * (1.0 - surface.metal) / PI + fresnel * distribution * visibility) * nl;
}

float3 lit_by(Light light, Surface surface, float3 spot, float3 outward) {
    float3 offset = float3(light.position.xy * 2.0 - 1.0, light.position.z + 1.2) - spot;
    float squared = dot(offset, offset), reach = 1.0 + light.position.w;
    if (squared >= reach * reach) return 0;
    float3 inward = offset * rsqrt(squared);
    float window = 1.0 - squared / (reach * reach);
    float cone = smoothstep(0.2, 0.9, dot(inward, normalize(light.axis.xyz + float3(-0.5, -0.5, 1.0))));
    return reflected(surface, outward, inward) * light.color.rgb * (4.0 * window * window * cone / (squared + 0.5));
}

float3 tone_map(float3 color) {
    return saturate(color * (2.51 * color + 0.03) / (color * (2.43 * color + 0.59) + 0.14));
}

float3 to_display(float3 color) { return pow(tone_map(color) + 0.01, 1.0 / 2.2); }
