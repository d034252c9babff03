// A material with seven textures, under the sun with a shadow, up to eight lamps and an environment.
#include "../mesh.hlsli"

cbuffer Lights : register(b2) { Light lights[8]; }; //: 384 bytes, f32
Texture2D albedos : register(t0); //: 1024 texels, levels
Texture2D normals : register(t1); //: 1024 texels, levels
Texture2D finishes : register(t2); //: 1024 texels, levels
Texture2D glows : register(t3); //: 1024 texels, levels
Texture2D shadows : register(t4); //: 2048 texels
Texture2D environment : register(t5); //: 256 texels, levels
Texture2D split_sums : register(t6); //: 256 texels

float sunlight(Mesh mesh) {
    float3 place = project(cascades[0], mesh.spot);
    float sum = 0.0;
    for (int i = 0; i < 4; i++) {
        float4 depths = shadows.Gather(clamping, place.xy + (float2(i & 1, i >> 1) - 0.5) / 512.0);
        sum += dot(saturate((depths - place.z - 0.4) * 4.0 + 0.5), 1.0 / 16.0);
    }
    return sum;
}

float4 ps(Mesh mesh) : SV_Target {
    float4 albedo = albedos.Sample(wrapping, mesh.uvs.xy) * (0.5 + tuning[1]), finish = finishes.Sample(wrapping, mesh.uvs.xy);
    float3 bumped = normalize(mul(unpack_normal(normals.Sample(wrapping, mesh.uvs.xy).xy), tangent_frame(mesh)));
    float3 outward = to_eye(mesh.spot);
    float3 color = glows.Sample(wrapping, mesh.uvs.zw).rgb * tuning[2].rgb * 0.1;
    Surface surface = {albedo.rgb, bumped, finish.g, finish.b * tuning[2].w};
    color += reflected(surface, outward, to_sun()) * sun_color.rgb * 2.0 * sunlight(mesh);
    for (int i = 0; i < 6 + int(tuning[3].x * 3.0); i++) color += lit_by(lights[i], surface, mesh.spot, outward);

    float3 mirror = reflect(-outward, bumped);
    float3 sky = environment.SampleLevel(wrapping, mirror.xy / (2.0 + mirror.z) + 0.5, surface.roughness * 5.0).rgb;
    float2 sums = split_sums.Sample(clamping, float2(saturate(dot(bumped, outward)), surface.roughness)).xy;
    color += (sky * (lerp(0.04, albedo.rgb, surface.metal) * sums.x + 0.1 * sums.y) + ambient.rgb * albedo.rgb * 0.2) * finish.r;
    return float4(to_display(lerp(haze.rgb, color, exp2(-0.1 * haze.w * length(mesh.spot - eye.xyz)))), albedo.a);
}
