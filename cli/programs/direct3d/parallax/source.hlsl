// Parallax occlusion mapping: each pixel steps through a height map until it hits, then toward the sun.
#include "../mesh.hlsli"

Texture2D heights : register(t0); //: 1024 texels, levels
Texture2D albedos : register(t1); //: 1024 texels, levels
Texture2D normals : register(t2); //: 1024 texels, levels

float4 ps(Mesh mesh) : SV_Target {
    float3x3 frame = tangent_frame(mesh);
    float3 outward = to_eye(mesh.spot), ray = mul(frame, outward), inward = mul(frame, to_sun());
    float2 across = ddx(mesh.uvs.xy), down = ddy(mesh.uvs.xy), place = mesh.uvs.xy;
    float relief = 0.03 + 0.05 * tuning[1].x, stride = 1.0 / lerp(32.0, 16.0, saturate(ray.z)), depth = 0.0;
    float2 shift = ray.xy / max(ray.z, 0.3) * relief * stride;
    float gap = heights.SampleGrad(wrapping, place, across, down).r + 0.01, last_gap = gap;
    while (gap > 0.0) {
        place -= shift;
        depth += stride;
        last_gap = gap;
        gap = heights.SampleGrad(wrapping, place, across, down).r + 0.01 - depth;
    }
    float back = gap / (gap - last_gap), blocked = 0.0;
    place += shift * back;
    depth -= stride * back;
    for (int i = 1; i <= 6; i++) {
        float rise = depth * i / 6.0;
        float ground = heights.SampleGrad(wrapping, place + inward.xy * relief * rise, across, down).r;
        blocked = max(blocked, (depth - rise - ground) * (7 - i));
    }
    float4 albedo = albedos.SampleGrad(wrapping, place, across, down), bump = normals.SampleGrad(wrapping, place, across, down);
    Surface surface = {albedo.rgb, normalize(mul(unpack_normal(bump.xy), frame)), bump.z, 0.0};
    float3 color = reflected(surface, outward, to_sun()) * sun_color.rgb * 3.0 * saturate(1.0 - blocked);
    return float4(to_display(color + ambient.rgb * albedo.rgb * (1.1 - depth) * 0.3), depth);
}
